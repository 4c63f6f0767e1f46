//! Operations that have one result.

use std::sync::Arc;

use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::{App, Client, Transport, Visitor};
use crate::agent::{Conversation, Typist, withhold};
use crate::clock;
use crate::gate::Holder;
use crate::gate::audit::{Actor, Kind, Verdict};
use crate::phrase::{Phrase, Say};
use crate::protocol::{AuditFilter, Done, Event, Request};
use crate::sandbox::Ending;
use crate::say;

const CHANGES_LISTED: usize = 20;
const MOST_AUDIT_RECORDS: usize = 10_000;

/// The exit codes that `timeout` and shells use.
const TIMED_OUT: u8 = 124;
const INTERRUPTED: u8 = 130;

/// One line for each, or a sentence for none.
pub(super) fn lines<T, S: Say>(items: &[T], when_empty: impl Say, line: impl Fn(&T) -> S) -> Phrase {
    if items.is_empty() { when_empty.phrase() } else { Phrase::lines(items.iter().map(line)) }
}

impl App {
    /// Carries out a request from the command line.
    pub async fn request(self: &Arc<Self>, person: &'static str, request: Request, transport: &mut impl Transport) {
        let done = match request {
            Request::Chat { conversation, model, notifications } => {
                let client = Client {
                    person,
                    conversation,
                    profile: model,
                    is_remote: false,
                    gets_notifications: notifications,
                    is_page: false,
                };
                return self.chat(client, transport).await;
            }
            Request::Exec { command, timeout, read_only } => {
                self.exec(person, json!({ "command": command, "timeout": timeout, "read_only": read_only }), transport)
                    .await
            }
            Request::UploadSkill { new, pieces } => self.upload_skill(person, new, pieces, transport).await,
            Request::Backup => self.send_backup(person, transport).await,
            Request::Restore => {
                let done = self.receive_backup(person, transport).await;
                transport.send(&Event::Done(done)).await;
                return self.restart_if_restoring();
            }
            request => self.answer(&Visitor::owner(), request).await,
        };
        transport.send(&Event::Done(done)).await;
    }

    /// Whether `request` may come over the network.
    pub fn is_served_remotely(&self, request: &Request) -> bool {
        use Request::*;
        match request {
            Chat { .. } | Exec { .. } | UploadSkill { .. } | Backup | Restore | ResetPassword => false,
            Commands
            | Conversations { .. }
            | FindConversations { .. }
            | Earlier { .. }
            | Rename { .. }
            | Export { .. } => true,
            DeleteConversation { .. } | Memo(_) | Memos(_) | Runs { .. } | Memory(_) | SearchMemories { .. } => true,
            Confirm { .. } | Prompts | SavePrompt { .. } | Usage | SignOut { device: None } => true,
            Undo { .. }
            | Changes
            | Audit(_)
            | AuditVerify
            | Grants
            | Grant { .. }
            | Revoke { .. }
            | Skill(_)
            | Mcp(_)
            | BackupStatus
            | Condition
            | SetTime(_)
            | Reload
            | Doctor
            | Health
            | ImportMemories(_)
            | ExportMemories { .. }
            | Files { .. }
            | Settings
            | Configure(_)
            | SaveSecret { .. }
            | ListModels(_)
            | SaveModel(_)
            | Proxy(_)
            | Pair { .. }
            | Devices
            | SignOut { .. }
            | ChangePassword { .. } => !self.is_open_edition(),
        }
    }

    /// In the open edition, only a refusal of what was typed into a form keeps its words.
    pub async fn answer_remotely(self: &Arc<Self>, visitor: &Visitor, request: Request) -> Done {
        let is_form = matches!(request, Request::Memo(_) | Request::Memory(_) | Request::SavePrompt { .. });
        let done = self.answer(visitor, request).await;
        if done.status != 0 && self.is_open_edition() && !is_form { Done::failed(withhold(&done.remark)) } else { done }
    }

    async fn answer(self: &Arc<Self>, visitor: &Visitor, request: Request) -> Done {
        let person = visitor.person;
        match request {
            Request::Chat { .. }
            | Request::Exec { .. }
            | Request::UploadSkill { .. }
            | Request::Backup
            | Request::Restore => Done::failed(say!("this cannot be done from here")),
            Request::Undo { id } => self.undo(person, None, id.as_deref()).await,
            Request::Changes => self.changes(person).await,
            Request::Audit(filter) => self.audit(filter).await,
            Request::AuditVerify => self.verify_audit().await,
            Request::Grants => self.grants().await,
            Request::Revoke { id } => self.revoke(person, &id).await,
            Request::Usage => self.usage(person).await,
            Request::Memo(arguments) => self.memo(person, arguments).await,
            Request::Memory(arguments) => self.typed(Typist { person, conversation: None }, "memory", arguments).await,
            Request::SearchMemories { query, limit } => {
                self.find_memories(person, Some(query).filter(|query| !query.is_empty()), limit).await
            }
            Request::ImportMemories(drafts) => self.import_memories(person, drafts).await,
            Request::ExportMemories { from } => self.export_memories(person, from).await,
            Request::Confirm { id } => self.confirm(person, &id).await,
            Request::Grant { memo, need } => self.grant(person, &memo, &need).await,
            Request::Skill(request) => self.skill_request(person, request, None).await,
            Request::Mcp(request) => Box::pin(self.mcp(person, request)).await,
            Request::BackupStatus => self.backup_status(),
            Request::Condition => self.condition(),
            Request::SetTime(seconds) => self.set_time(person, seconds).await,
            Request::Reload => self.reloaded().await.map_or_else(Done::failed, |said| Done::new(true, said, ())),
            Request::Doctor => self.doctor().await,
            Request::Health => self.health().await,
            Request::Memos(filter) => self.memos(person, filter).await,
            Request::Runs { memo } => self.runs(person, memo).await,
            Request::Commands => self.commands(self.skill_commands().await),
            Request::Conversations { limit } => self.conversations(person, limit, "").await,
            Request::FindConversations { query } => self.find_conversations(person, &query).await,
            Request::Earlier { conversation, before } => self.earlier(person, &conversation, before).await,
            Request::Rename { conversation, title } => self.rename(person, &conversation, title).await,
            Request::Export { conversation } => self.export(person, &conversation).await,
            Request::DeleteConversation { conversation } => self.delete_conversation(person, &conversation).await,
            Request::Files { path } => self.files(&path).await,
            Request::Prompts => self.prompts().await,
            Request::SavePrompt { name, content, was } => self.save_prompt(person, &name, content, &was).await,
            Request::Settings => self.settings().await,
            Request::Configure(changes) => self.configure(person, changes).await,
            Request::SaveSecret { name, value } => self.save_secret(person, name, &value).await,
            Request::ListModels(choice) => self.list_models(&choice).await,
            Request::SaveModel(choice) => self.save_model(person, &choice).await,
            Request::Proxy(wanted) => {
                self.proxy(Typist { person, conversation: None }, &self.agent.scrub(wanted)).await
            }
            Request::Pair { address } => self.pair(address).await,
            Request::Devices => self.devices(visitor).await,
            Request::SignOut { device } => {
                self.sign_out(person, &device.or(visitor.device.clone()).unwrap_or_default()).await
            }
            Request::ChangePassword { old, new } => self.change_password(visitor, old, new).await,
            Request::ResetPassword => self.reset_password(person).await,
        }
    }

    /// The command is interrupted when its client says anything, or leaves.
    async fn exec(&self, person: &str, arguments: Value, transport: &mut impl Transport) -> Done {
        let (cancel, (sender, mut lines)) =
            (self.agent.stopping.child_token(), mpsc::unbounded_channel::<Arc<Event>>());
        let relay = async {
            loop {
                tokio::select! {
                    line = lines.recv() => match line {
                        Some(line) => drop(self.agent.stopping.run_until_cancelled(transport.send(&line)).await),
                        None => break,
                    },
                    _ = transport.receive(), if !cancel.is_cancelled() => cancel.cancel(),
                }
            }
        };
        let (output, ()) = tokio::join!(self.agent.exec(person, arguments, cancel.clone(), sender), relay);
        let Some(exit) = output.exit else { return Done::failed(output.whole()) };
        let status = match exit.ending {
            Ending::Status(status) => status as u8,
            Ending::TimedOut(_) => TIMED_OUT,
            Ending::Cancelled => INTERRUPTED,
        };
        // The exit code speaks for itself.
        let remark = output.footer.replacen(&format!("\n[exit code {status}]"), "", 1).trim().to_owned();
        Done {
            status,
            text: Phrase::default(),
            json: json!({ "exit_code": status, "remark": remark }),
            remark: remark.into(),
        }
    }

    pub(super) async fn undo(&self, person: &str, conversation: Option<&Arc<Conversation>>, id: Option<&str>) -> Done {
        let undone = self.agent.undo(person, conversation, id).await;
        undone.map_or_else(Done::failed, |(said, whole)| {
            Done::new(whole, &said, json!({ "complete": whole, "summary": said }))
        })
    }

    async fn changes(&self, person: &str) -> Done {
        let zone = self.agent.config().zone();
        self.agent.past_turns(person, None, CHANGES_LISTED).await.map_or_else(Done::failed, |turns| {
            let when = |at| clock::minute(clock::from_seconds(at), &zone);
            let text = lines(&turns, say!("There is nothing to undo."), |turn| {
                format!("{}  {}  {}: ", turn.id, when(turn.at), turn.by).phrase().then(&turn.happened)
            });
            Done::new(true, text, turns)
        })
    }

    async fn audit(&self, filter: AuditFilter) -> Done {
        let (zone, filter) =
            (self.agent.config().zone(), AuditFilter { limit: filter.limit.min(MOST_AUDIT_RECORDS), ..filter });
        self.agent.audit.list(filter).await.map_or_else(Done::failed, |entries| {
            let when = |at| clock::minute(clock::from_seconds(at), &zone);
            let text = lines(&entries, say!("No records match."), |entry| {
                format!("{:>6}  {}  {:<9}  ", entry.number, when(entry.at), entry.kind.name())
                    .phrase()
                    .then(&entry.text)
            });
            Done::new(true, text, entries)
        })
    }

    async fn verify_audit(&self) -> Done {
        self.agent.audit.verify().await.map_or_else(Done::failed, |verdict| match &verdict {
            Verdict::Intact { records } => {
                Done::new(true, say!("The audit log is intact: {records} records.", records), verdict)
            }
            Verdict::Broken { record, problem } => {
                Done::new(false, say!("The audit log is broken: record {record} {problem}.", record, problem), verdict)
            }
        })
    }

    pub(super) async fn grants(&self) -> Done {
        let grants = match self.agent.kit.current_grants().await {
            Ok(grants) => grants,
            Err(error) => return Done::failed(error),
        };
        let (mut described, mut rows) = (Vec::new(), Vec::new());
        for grant in &grants {
            let holder = match &grant.holder {
                Holder::Person(_) => None,
                Holder::Skill { name, .. } => Some(say!(", for the skill {name}", name)),
                Holder::Job { id: job, .. } => {
                    let job = self.job_name(&grant.owner, job).await;
                    Some(say!(", for {job}", job))
                }
            };
            let description = grant.scope.describe().then(holder);
            described.push(format!("{}  ", grant.id).phrase().then(&description));
            let mut row = json!(grant);
            row["description"] = json!(description);
            rows.push(row);
        }
        Done::new(true, lines(&described, say!("There are no grants."), Phrase::clone), rows)
    }

    async fn job_name(&self, person: &str, job: &str) -> String {
        let (owner, id) = (person.to_owned(), job.to_owned());
        let memo = self.agent.kit.with_memos(move |memos| memos.get(&owner, &id)).await;
        format!(
            "“{}” ({job})",
            memo.map_or(say!("a deleted job").render(crate::phrase::Language::current()), |memo| {
                crate::text::visible_line(&memo.spec.title, 60)
            })
        )
    }

    pub(super) async fn revoke(&self, person: &str, id: &str) -> Done {
        match self.agent.kit.grants.revoke(id).await {
            Ok(true) => {
                self.agent
                    .audit
                    .record(Kind::Decision, Actor { person, conversation: "" }, say!("Revoked grant {id}", id))
                    .await;
                self.agent.kit.changed(person, "settings", "");
                Done::new(true, say!("Revoked."), json!({ "id": id }))
            }
            Ok(false) => Done::failed(say!("there is no grant with that id")),
            Err(error) => Done::failed(error),
        }
    }

    pub(super) async fn usage(&self, person: &str) -> Done {
        let mut report = match self.agent.usage(person).await {
            Ok(report) => report,
            Err(error) => return Done::failed(error),
        };
        for (job, spend) in std::mem::take(&mut report.jobs) {
            report.jobs.insert(self.job_name(person, &job).await, spend);
        }
        Done::new(true, report.phrase(), report)
    }
}
