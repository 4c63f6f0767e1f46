//! The daemon's life: start, tell systemd, serve, stop.

use std::io::IsTerminal;
use std::net::SocketAddr;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};

use sd_notify::NotifyState;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use super::client::Stops;
use super::{CliError, runtime, terminal};
use crate::app::{App, Hosting, Running};
use crate::channels::{local, web};
use crate::config::Config;
use crate::phrase::Phrase;
use crate::store::home::{Home, HomeLock};

/// A command that hosts the home for itself usually lets go within this.
const LOCK_PATIENCE: Duration = Duration::from_secs(3);
const STOP_PATIENCE: Duration = Duration::from_secs(20);

#[derive(PartialEq)]
enum Ending {
    Stop,
    Restart,
}

pub fn run(home: Arc<Home>, listen: Vec<SocketAddr>) -> Result<(), CliError> {
    let lock = wait_for_lock(&home)?;
    let running = Running::begin(&home, &lock);
    let (config, safe_mode) = running.config(home.root())?;
    let runtime = runtime()?;
    let addresses = if listen.is_empty() { vec![config.listen] } else { listen };
    let outcome = runtime.block_on(serve(home, lock, &addresses, config, safe_mode));
    runtime.shutdown_background();
    drop(running);
    match outcome? {
        Ending::Stop => Ok(()),
        // In the same process, so that no service manager is needed. This also ends any thread still at work.
        Ending::Restart => Err(Command::new(std::env::current_exe()?).args(std::env::args_os().skip(1)).exec().into()),
    }
}

fn wait_for_lock(home: &Home) -> Result<HomeLock, CliError> {
    let began = Instant::now();
    while began.elapsed() < LOCK_PATIENCE {
        if let Some(lock) = super::take(home)? {
            return Ok(lock);
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    Err(CliError::HomeBusy(home.root().to_owned()))
}

async fn serve(
    home: Arc<Home>,
    lock: HomeLock,
    addresses: &[SocketAddr],
    config: Config,
    safe_mode: Option<Phrase>,
) -> Result<Ending, CliError> {
    let mut stops = Stops::new()?;
    let mut page = Vec::new();
    for address in addresses {
        let bound = TcpListener::bind(address).await;
        page.push(bound.map_err(|source| CliError::Listen { address: address.to_string(), source })?);
    }
    let socket = local::bind(&home)
        .map_err(|source| CliError::Listen { address: home.path("aibox.sock").display().to_string(), source })?;
    let tls = config.tls.clone().map(web::Tls::new).transpose()?;
    let app = App::start(home, lock, config, Hosting::Daemon).await?;
    if let Some(objection) = addresses.iter().find_map(|&address| app.objection(address)) {
        return Err(CliError::Usage(objection));
    }
    let _ = app.agent.addresses.set(page.iter().map(TcpListener::local_addr).collect::<Result<_, _>>()?);
    safe_mode.iter().for_each(|why| tracing::error!("{why}"));
    app.agent.set_safe_mode(safe_mode);
    announce(&app)?;

    let agent = &app.agent;
    agent.tasks.spawn(web::serve(app.clone(), page, tls));
    agent.tasks.spawn(app.clone().count_writes_by_day());
    agent.tasks.spawn(local::serve(app.clone(), socket, CancellationToken::new()));
    agent.tasks.spawn(agent.clone().schedule(crate::schedule::Alarm::new()?));
    agent.tasks.spawn(app.clone().back_up_nightly(crate::schedule::Alarm::new()?));
    notify(&[NotifyState::Ready, NotifyState::Status(&format!("Serving {}", app.page_address()))]);
    let ending = tokio::select! {
        _ = stops.next() => Ending::Stop,
        () = feed_watchdog(&app) => Ending::Stop,
        () = app.restart.cancelled() => Ending::Restart,
    };
    if ending == Ending::Stop {
        notify(&[NotifyState::Stopping]);
    }
    if tokio::time::timeout(STOP_PATIENCE, agent.stop()).await.is_err() {
        tracing::warn!("some work did not end in time; the next start will settle it");
    }
    tracing::info!("stopped");
    Ok(ending)
}

/// The token is shown on a terminal only, since anything else may be a log.
fn announce(app: &App) -> Result<(), CliError> {
    let link = app.link()?;
    terminal::print(&match std::io::stdout().is_terminal() {
        true => format!("aibox is ready. Open {link}"),
        false => format!("aibox is ready at {} (`aibox pair` prints the link that signs you in)", app.page_address()),
    });
    tracing::info!("serving the home {}", app.agent.home.root().display());
    if let Err(error) =
        app.agent.models.profile(&app.agent.config(), None).and_then(|profile| app.agent.models.check_key(&profile))
    {
        tracing::warn!("{error}");
    }
    Ok(())
}

fn notify(states: &[NotifyState]) {
    if let Err(error) = sd_notify::notify(states) {
        tracing::warn!("cannot notify systemd: {error}");
    }
}

/// It runs on the runtime's one thread and waits for the store, so it stops when either hangs.
async fn feed_watchdog(app: &App) {
    let Some(limit) = sd_notify::watchdog_enabled() else { return std::future::pending().await };
    loop {
        if app.is_healthy(limit / 2).await {
            notify(&[NotifyState::Watchdog]);
        }
        tokio::time::sleep(limit / 3).await;
    }
}
