name: nchan
detect: total_published_messages or nchan_version
active: subscribers
