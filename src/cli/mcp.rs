//! `aibox mcp`.

use std::io::Read;

use clap::Subcommand;

use super::CliError;
use crate::protocol::McpRequest;

const LONGEST_ENTRY: u64 = 64 << 10;

#[derive(Subcommand)]
pub enum McpAction {
    /// List the servers, without starting any
    List,
    /// Add a server. Its entry for `mcpServers` is read from standard input
    Add { name: String },
    /// Connect to a server, and list its tools with their risk
    Test { name: String },
    /// Let the tools that a server now calls read-only run without a card
    Trust {
        name: String,
        /// Instead, allow Home Assistant's lights, fans and media
        #[arg(long)]
        comfort: bool,
    },
    /// Remove a server and its grants
    Remove { name: String },
}

impl McpAction {
    pub fn request(self) -> Result<McpRequest, CliError> {
        Ok(match self {
            Self::List => McpRequest::List,
            Self::Add { name } => {
                let mut entry = Vec::new();
                std::io::stdin().take(LONGEST_ENTRY).read_to_end(&mut entry)?;
                let settings = serde_json::from_str(&crate::text::decode(&entry))
                    .map_err(|error| CliError::Usage(format!("the entry is not JSON of up to 64 KiB: {error}")))?;
                McpRequest::Add { name, settings }
            }
            Self::Test { name } => McpRequest::Test { name },
            Self::Trust { name, comfort } => McpRequest::Trust { name, comfort },
            Self::Remove { name } => McpRequest::Remove { name },
        })
    }
}
