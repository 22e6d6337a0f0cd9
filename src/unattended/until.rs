//! Reads the value of `--until`.

use jiff::{ToSpan, ZonedDateTime, civil};

use crate::{
    model::base::time::{Period, Time},
    sys::clock,
};

const FORMS: &str =
    "give a time of day such as 07:00, a length such as 8h, or a full time such as 2030-01-31T07:00:00Z";

pub fn parse(text: &str) -> Result<Time, String> {
    parse_at(text.trim(), &clock::now().0.to_zoned_datetime(jiff::tz::TimeZone::system()))
}

fn parse_at(text: &str, now: &ZonedDateTime) -> Result<Time, String> {
    let present = Time(now.timestamp());
    if let Ok(time_of_day) = civil::Time::strptime("%H:%M", text) {
        return next_occurrence(time_of_day, now).map_err(|cause| cause.to_string());
    }
    if let Ok(length) = text.parse::<Period>() {
        return Ok(present.after(length.0));
    }
    match text.parse::<Time>() {
        Ok(time) if time > present => Ok(time),
        Ok(_) => Err("that time has passed".into()),
        Err(_) => Err(FORMS.into()),
    }
}

/// The day is counted on the calendar, since the clocks may change in the night.
fn next_occurrence(time_of_day: civil::Time, now: &ZonedDateTime) -> Result<Time, jiff::Error> {
    let mut date = now.date();
    if time_of_day <= now.time() {
        date = date.checked_add(1.day())?;
    }
    let moment = date.to_datetime(time_of_day).to_zoned_datetime(now.time_zone().clone())?;
    Ok(Time(moment.timestamp()))
}

/// Words a time as the clock on this machine shows it.
pub fn in_local_words(time: Time) -> String {
    time.0.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%H:%M on %A").to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// It is 23:00 in central Europe, and the clocks go forward at 02:00.
    fn parsed(text: &str) -> Result<String, String> {
        let zone = jiff::tz::TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        let now = "2030-03-30T22:00:00Z".parse::<jiff::Timestamp>().unwrap().to_zoned_datetime(zone);
        parse_at(text, &now).map(|time| time.to_string())
    }

    #[test]
    fn a_time_of_day_is_the_next_one_on_the_local_clock() {
        assert_eq!(parsed("07:00").unwrap(), "2030-03-31T05:00:00Z");
        assert_eq!(parsed("7:00").unwrap(), "2030-03-31T05:00:00Z");
        assert_eq!(parsed("23:30").unwrap(), "2030-03-30T22:30:00Z");
        assert_eq!(parsed("23:00").unwrap(), "2030-03-31T21:00:00Z");
    }

    #[test]
    fn a_length_counts_from_now() {
        assert_eq!(parsed("8h").unwrap(), "2030-03-31T06:00:00Z");
        assert_eq!(parsed("1h 30m").unwrap(), "2030-03-30T23:30:00Z");
    }

    #[test]
    fn anything_else_is_refused_with_the_forms_that_work() {
        for text in ["", "8", "25:00", "7am", "-1h", "0s", "tomorrow"] {
            assert_eq!(parsed(text).unwrap_err(), FORMS, "{text}");
        }
        assert_eq!(parsed("2020-01-01T00:00:00Z").unwrap_err(), "that time has passed");
    }
}
