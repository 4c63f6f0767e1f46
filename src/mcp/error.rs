//! What goes wrong with a server. Its own words are kept apart from ours, since a stranger may have written them.

use rmcp::ErrorData;
use rmcp::model::ErrorCode;

use crate::phrase::{Phrase, Say};
use crate::say;

const TURNED_AWAY: [ErrorCode; 4] =
    [ErrorCode::PARSE_ERROR, ErrorCode::INVALID_REQUEST, ErrorCode::METHOD_NOT_FOUND, ErrorCode::INVALID_PARAMS];

#[derive(Debug, Clone, thiserror::Error)]
#[error("{}", self.phrase())]
pub enum McpError {
    /// Nothing was started or sent.
    Setup(Phrase),
    /// The request never left.
    Unreachable(String),
    Status {
        status: u16,
        body: String,
    },
    Rejected(ErrorData),
    /// Its process is gone. `errors` is the end of its standard error.
    Ended {
        exit: Phrase,
        errors: String,
    },
    Broken(String),
    TimedOut(f64),
    Interrupted,
    TooLarge,
    Garbled,
    Revision(String),
}

impl McpError {
    /// Whether a call that failed so may have been carried out all the same.
    pub fn may_have_run(&self) -> bool {
        match self {
            Self::Setup(_) | Self::Unreachable(_) | Self::Revision(_) => false,
            // Any other error may have come halfway, or from a gateway that gave up waiting.
            Self::Rejected(error) => !TURNED_AWAY.contains(&error.code),
            Self::Status { status, .. } => *status >= 500,
            _ => true,
        }
    }

    pub fn is_callers_fault(&self) -> bool {
        matches!(self, Self::Rejected(error) if error.code == ErrorCode::INVALID_PARAMS)
    }

    pub fn of(&self, server: &str) -> Phrase {
        say!("MCP server {server}: {error}", server = crate::text::visible_line(server, 40), error = self)
    }

    /// What the server itself said. It is outside content.
    pub fn words(&self) -> &str {
        match self {
            Self::Rejected(error) => &error.message,
            Self::Status { body: words, .. } | Self::Ended { errors: words, .. } | Self::Revision(words) => {
                words.trim()
            }
            _ => "",
        }
    }
}

impl Say for McpError {
    fn phrase(&self) -> Phrase {
        match self {
            Self::Setup(why) => why.clone(),
            Self::Unreachable(cause) => say!("it cannot be reached: {cause}", cause),
            Self::Status { status: status @ (401 | 403), .. } => {
                say!("it refused the token, or wants one (HTTP {status})", status)
            }
            Self::Status { status: status @ (404 | 405), .. } => {
                say!("there is no MCP endpoint at its URL (HTTP {status})", status)
            }
            Self::Status { status, .. } => say!("it answered with HTTP {status}", status),
            Self::Rejected(error) => say!("it answered with error {code}", code = error.code.0),
            Self::Ended { exit, .. } => say!("its process ended: {exit}", exit),
            Self::Broken(cause) => say!("the connection broke: {cause}", cause),
            Self::TimedOut(seconds) => say!("it did not answer within {seconds} s", seconds),
            Self::Interrupted => say!("the wait for it was interrupted"),
            Self::TooLarge => say!("its answer is too large: the limits are 4 MiB and 1,000 tools"),
            Self::Garbled => say!("its answer is not MCP"),
            Self::Revision(_) => say!("it speaks a revision of MCP that aibox does not know"),
        }
    }
}
