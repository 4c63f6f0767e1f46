//! Operations that have one result, as the command line and the page ask for them.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::phrase::{Phrase, Say};

/// The first line on the command-line socket, or the body of `POST /api`. It has no `Debug`, because it may hold a key.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    /// Frames and events follow, as on a WebSocket.
    Chat {
        conversation: Option<String>,
        model: Option<String>,
        notifications: bool,
    },
    Exec {
        command: String,
        timeout: Option<f64>,
        read_only: bool,
    },
    Undo {
        id: Option<String>,
    },
    Changes,
    Audit(AuditFilter),
    AuditVerify,
    Grants,
    Revoke {
        id: String,
    },
    Usage,
    /// The arguments of the tool with that name.
    Memo(Value),
    Memory(Value),
    SearchMemories {
        query: String,
        limit: usize,
    },
    ImportMemories(Value),
    ExportMemories {
        from: u32,
    },
    Confirm {
        id: String,
    },
    Grant {
        memo: String,
        need: String,
    },
    Skill(SkillRequest),
    /// So many lines follow, with the files in them.
    UploadSkill {
        new: NewSkill,
        pieces: usize,
    },
    Mcp(McpRequest),
    /// An archive follows, in `line` events.
    Backup,
    /// The client sends an archive next.
    Restore,
    BackupStatus,
    Condition,
    /// In seconds since 1970.
    SetTime(i64),
    Reload,
    Memos(Value),
    Runs {
        memo: String,
    },
    Doctor,
    Health,
    /// What can be typed after `/`.
    Commands,
    Conversations {
        limit: usize,
    },
    FindConversations {
        query: String,
    },
    Earlier {
        conversation: String,
        before: usize,
    },
    Rename {
        conversation: String,
        title: String,
    },
    Export {
        conversation: String,
    },
    DeleteConversation {
        conversation: String,
    },
    Files {
        path: String,
    },
    Prompts,
    SavePrompt {
        name: String,
        content: String,
        was: String,
    },
    Settings,
    Configure(Map<String, Value>),
    SaveSecret {
        name: String,
        value: String,
    },
    ListModels(ModelChoice),
    SaveModel(ModelChoice),
    /// What would follow `/proxy`.
    Proxy(String),
    Pair {
        /// Where the new device will find the page.
        address: Option<url::Url>,
    },
    Devices,
    /// With no id, the device that asks.
    SignOut {
        device: Option<String>,
    },
    ChangePassword {
        old: String,
        new: String,
    },
    ResetPassword,
}

/// A model as the page's form describes it. What is left out comes from the provider's preset.
#[derive(Serialize, Deserialize)]
pub struct ModelChoice {
    pub name: Option<String>,
    pub provider: Option<String>,
    pub api_url: Option<String>,
    pub key: Option<String>,
    pub model: Option<String>,
    pub context_tokens: Option<u32>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SkillRequest {
    List,
    Reload,
    /// Each tool's track record.
    Tools,
    Show {
        name: String,
    },
    Add(NewSkill),
    Approve {
        name: String,
        force: bool,
        digest: Option<String>,
    },
    Remove {
        name: String,
    },
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct NewSkill {
    /// A URL, or a path in the workspace.
    pub source: String,
    pub name: Option<String>,
    pub force: bool,
    pub dry_run: bool,
    /// Of the content that the person has seen, if they have.
    pub digest: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum McpRequest {
    List,
    /// `settings` is an entry of `mcpServers`, which may also hold a `token` or a `command_line`.
    Add {
        name: String,
        settings: Value,
    },
    Test {
        name: String,
    },
    /// Its read-only tools, or with `comfort` a Home Assistant's lights, fans and media.
    Trust {
        name: String,
        comfort: bool,
    },
    Remove {
        name: String,
    },
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct AuditFilter {
    pub kind: Option<String>,
    pub contains: Option<String>,
    pub limit: usize,
}

/// The result of a [`Request`].
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Done {
    /// The command's exit code.
    pub status: u8,
    /// For standard output, as is `json` under `--json`.
    pub text: Phrase,
    pub json: Value,
    /// For standard error.
    pub remark: Phrase,
}

impl Done {
    pub fn new(ok: bool, text: impl Say, json: impl Serialize) -> Self {
        let json = serde_json::to_value(json).unwrap_or_default();
        Self { status: u8::from(!ok), text: text.phrase(), json, remark: Phrase::default() }
    }

    pub fn failed(why: impl Say) -> Self {
        let remark = why.phrase();
        Self { status: 1, text: Phrase::default(), json: serde_json::json!({ "error": remark }), remark }
    }
}
