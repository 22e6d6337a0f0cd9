//! Posts a notification as JSON, in a form that Slack, Mattermost and Discord take as it is.

use serde_json::json;

use super::{Notification, without_markup};
use crate::{
    error::{Error, Result},
    model::base::{
        ids::CampaignId,
        text::{clip, one_line, without_invisible},
    },
    sys::{http, private_text},
};

/// Discord refuses a message of over 2,000 characters.
const MAX_MESSAGE_CHARS: usize = 1500;

pub fn post(url: &str, notification: &Notification, campaign: Option<&CampaignId>) -> Result<()> {
    // What gates and agents printed stays on this machine.
    let message = private_text::left_out(&notification.message);
    let message = clip(&one_line(&without_invisible(&message)), MAX_MESSAGE_CHARS);
    let line = format!("{}: {message}", notification.title(campaign));
    let body = json!({
        "event": notification.occasion,
        "campaign": campaign,
        "message": message,
        "text": without_markup(&line),
        "content": line,
        "allowed_mentions": { "parse": [] },
    });

    // The address is often the only secret of a webhook, so no message repeats it.
    let request = http::client().post(url).content_type("application/json");
    let reply =
        request.send(body.to_string()).map_err(|cause| Error::environment(cause.to_string().replace(url, "it")))?;
    if reply.status().is_success() {
        Ok(())
    } else {
        Err(Error::environment(format!("it answered {}", reply.status())))
    }
}
