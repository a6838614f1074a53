// A SignalR hub, with the routes of node/server.js.
using System.Collections.Concurrent;
using Microsoft.AspNetCore.SignalR;

var builder = WebApplication.CreateBuilder(args);
builder.Logging.ClearProviders();
builder.Services.AddSignalR(options => options.KeepAliveInterval = TimeSpan.FromSeconds(1));
var app = builder.Build();
app.MapHub<FlagsHub>("/hub");
app.MapGet("/count", () => FlagsHub.Subscribers.Count);
app.MapGet("/publish", (int version, IHubContext<FlagsHub> hub) => hub.Clients.Group("flags").SendAsync("update", new { version }));
app.Run();

class FlagsHub : Hub
{
    public static readonly ConcurrentDictionary<string, bool> Subscribers = new();

    public async Task Subscribe(string group)
    {
        if (group == "secret") throw new HubException("not your group");
        await Groups.AddToGroupAsync(Context.ConnectionId, group);
        Subscribers[Context.ConnectionId] = true;
    }

    public override Task OnDisconnectedAsync(Exception error) => Task.FromResult(Subscribers.TryRemove(Context.ConnectionId, out _));
}
