//! `pr` opens or updates a campaign's pull request, and follows it. `do`, `run` and the queue share its flags.

use super::{Session, away::Away, output};
use crate::{
    error::{Error, Exit, Result},
    forge::{self, PullState},
    model::{base::ids::CampaignId, campaign::state::Campaign, terms::run_limits::RunLimits},
    notify::Notification,
    pull_request::{Publisher, publish::Published, watch::Watches},
    runner::{Observer, preflight},
    store::campaigns::{self, Purpose},
    sys::cancel::Cancel,
    tracker::patience::Patience,
    unattended::duty::Duty,
};

#[derive(clap::Args)]
#[command(mut_arg("detach", |flag| flag.requires("watch")), mut_arg("until", |flag| flag.requires("watch")))]
pub struct Args {
    /// Follow it to its merge: mend failing checks, answer reviews and resolve conflicts
    #[arg(long, short)]
    watch: bool,
    /// The branch that it is to be merged into [default: the one that the campaign started from]
    #[arg(long, value_name = "BRANCH")]
    into: Option<String>,
    #[command(flatten)]
    away: Away,
}

/// What is to become of work that is finished.
#[derive(clap::Args, Clone, Copy, Default)]
pub struct Publishing {
    /// Open a pull request once the work is finished
    #[arg(long)]
    pub pr: bool,
    /// Follow that pull request to its merge, as `pr --watch` does
    #[arg(long, requires = "pr")]
    pub watch: bool,
}

impl Publishing {
    pub fn flags(self) -> Vec<&'static str> {
        match (self.pr, self.watch) {
            (false, _) => Vec::new(),
            (true, false) => vec!["--pr"],
            (true, true) => vec!["--pr", "--watch"],
        }
    }

    /// Fails now on what would keep the pull request from opening later: the forge, the login or the base.
    pub fn check_ahead(self, session: &Session) -> Result<()> {
        if !self.pr {
            return Ok(());
        }
        preflight::require_a_person(&session.repo)?;
        let publisher = publisher(session, false)?;
        let branch = session.repo.current_branch()?;
        let head = preflight::head(&session.repo)?;
        Patience::OF_A_PERSON.wait_for(&session.progress, || {
            publisher.check_login()?;
            publisher.check_starting_point(branch.as_deref(), &head)
        })
    }

    /// Opens the pull request of a campaign whose run has just ended, and follows it. The command has printed its
    /// result by now, so this prints only progress, an error too.
    pub fn after_the_work(self, session: &Session, campaign: &Campaign, away: Away) -> Exit {
        match self.open_and_watch(session, campaign, away) {
            Ok(exit) => exit,
            Err(error) => output::print_error_as_progress(&error, session.json()),
        }
    }

    fn open_and_watch(self, session: &Session, campaign: &Campaign, away: Away) -> Result<Exit> {
        if !self.pr {
            return Ok(campaign.exit());
        }
        if !campaign.has_finished_its_work() || campaign.has_changed_nothing() {
            session.progress.notice("no pull request was opened, since there is no finished change");
            return Ok(campaign.exit());
        }

        let id = campaign.id();
        if Duty::WatchPullRequest(id.clone()).is_under_way(&session.repo) {
            session.progress.notice("its pull request is being watched, and the watch brings it up to date");
            return Ok(campaign.exit());
        }
        let notify =
            |error: &Error| Notification::of_failure(error).send_about(&session.repo, campaign, &session.progress);
        let publisher = publisher(session, false).inspect_err(notify)?;
        Duty::WatchPullRequest(id.clone()).carry_out(&session.repo, |cancel| {
            let patience = Patience::OF_THE_NIGHT.until(away.until);
            let published = patience.wait_for(&session.progress, || publisher.publish(id, None)).inspect_err(notify)?;
            session.progress.notice(published.text().trim_end());
            if self.watch { Ok(exit_of(&watch(&publisher, id, away, cancel)?)) } else { Ok(campaign.exit()) }
        })
    }
}

pub fn publisher(session: &Session, is_attended: bool) -> Result<Publisher<'_>> {
    Ok(Publisher {
        repo: &session.repo,
        forge: forge::connect(&session.repo, None)?,
        settings: session.sources(None)?.settings.pull_request,
        config: session.config(),
        is_attended,
        observer: &session.progress,
    })
}

pub fn run(session: &Session, args: Args) -> Result<Exit> {
    let campaign = session.campaign(Purpose::Change)?;
    let id = campaign.id();
    // A watch goes on with nobody there, so a password that git would have to ask for must fail now.
    let publisher = publisher(session, !args.watch)?;
    let duty = Duty::WatchPullRequest(id.clone());
    if args.watch && duty.is_under_way(&session.repo) {
        return Err(duty.already_under_way());
    }

    // A watch takes up an open pull request in whatever state it is, and knows how to wait for the forge.
    let known = Published::as_last_seen(&session.repo, id)?.filter(|_| args.watch && args.into.is_none());
    let mut published = match known {
        Some(known) => known,
        None => Patience::OF_A_PERSON.wait_for(&session.progress, || publisher.publish(id, args.into.as_deref()))?,
    };
    if !args.watch || published.state != PullState::Open {
        return Ok(session.print(&published, Published::text));
    }

    if args.away.detach {
        args.away
            .leave(session, &duty.name(), &["pr", "--watch", "--campaign", id], || duty.is_under_way(&session.repo))?;
        if campaigns::latest(&session.repo, id)?.merge.is_some() {
            published.state = PullState::Merged;
        }
        return Ok(session.print(&published, Published::text));
    }
    session.progress.notice(&format!("watching {}", published.url));
    let ending = duty.carry_out(&session.repo, |cancel| watch(&publisher, id, args.away, cancel))?;
    session.print(&ending, Published::text);
    Ok(exit_of(&ending))
}

fn watch(publisher: &Publisher, id: &CampaignId, away: Away, cancel: &Cancel) -> Result<Published> {
    let limits = || Ok(RunLimits::until(away.until));
    let mut watches = Watches::new(publisher, &limits);
    watches.add(id, None);
    loop {
        if let Some((_, ending)) = watches.round(cancel)?.pop() {
            return ending;
        }
    }
}

fn exit_of(ending: &Published) -> Exit {
    if ending.state == PullState::Merged { Exit::Success } else { Exit::NeedsPerson }
}
