# Action Cable without the rest of Rails, with the routes of node/server.js.
require "logger"
require "active_support/all"
require "action_dispatch"
require "action_cable"

SUBSCRIBERS = Concurrent::AtomicFixnum.new

class FlagsChannel < ActionCable::Channel::Base
  def subscribed
    stream_from "flags"
    SUBSCRIBERS.increment
  end

  def unsubscribed = SUBSCRIBERS.decrement
end

class SecretChannel < ActionCable::Channel::Base
  def subscribed = reject
end

ActionCable.server.config.cable = { "adapter" => "async" }.with_indifferent_access
ActionCable.server.config.logger = Logger.new($stderr, level: :error)

map("/cable") { run ActionCable.server }
run(lambda do |env|
  request = Rack::Request.new(env)
  ActionCable.server.broadcast("flags", { version: request.params["version"].to_i }) if request.path == "/publish"
  [200, {}, [SUBSCRIBERS.value.to_s]]
end)
