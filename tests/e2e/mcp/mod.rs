//! MCP servers, real and scripted.

mod grants;
mod lifetime;
mod managing;
mod real;
mod wire;

use super::mcp_servers::*;
use super::*;

const OUTSIDE: &str = "[Outside content";

fn chat_with(servers: Value) -> Chat {
    Chat::with(Provider::script(vec![]), |rig| _ = rig.set(json!({"mcpServers": servers})))
}

/// With `server` as the program `s`, whose tools need no card.
fn trusting(server: &Scripted) -> Chat {
    chat_with(json!({"s": server.program(json!({"risk": "low"}))}))
}

impl Chat {
    fn reconfigure(&mut self, server: Value) {
        self.rig.set(json!({"mcpServers": {"s": server}}));
        self.socket.command("/reload");
    }

    fn always(&mut self, card: &Value) {
        self.socket.send(
            json!({"type": "decide", "card": card["card"], "fingerprint": card["fingerprint"], "approve": true, "always": true}),
        );
        self.socket.rest().answer();
    }

    /// The card that a call raises, which is then turned down.
    #[track_caller]
    fn card_for(&mut self, tool: &str, arguments: Value) -> Value {
        let card = self.attempt(tool, arguments).card();
        self.socket.decide(&card, false).answer();
        card
    }
}
