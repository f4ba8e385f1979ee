//! The times at which nothing may be applied.

use croner::Cron;
use jiff::civil::{Date, DateTime, Time};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan, ZonedDateTime};
use schemars::JsonSchema;
use serde::Deserialize;

const DAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(try_from = "Fields")]
#[schemars(with = "Fields")]
pub struct Window {
    span: Span,
    zone: TimeZone,
    pub reason: Option<String>,
}

#[derive(Debug, Clone)]
enum Span {
    Once(DateTime, DateTime),
    /// Each a day, from 0 for Monday, and a time.
    Weekly((i8, Time), (i8, Time)),
    /// GitLab's: from the latest match of the first until the next match of the second.
    Cron(Box<[Cron; 2]>),
}

#[derive(Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "a window, such as `{from: Fri 16:00, until: Mon 08:00, timezone: UTC}`"
)]
#[schemars(rename = "Window")]
struct Fields {
    /// A date such as `2030-12-24`, or a day of the week such as `Fri`; either may have a time.
    from: String,
    /// The same. Without a time, that whole day is included.
    until: String,
    /// Such as `Europe/Berlin` or `UTC`.
    timezone: String,
    reason: Option<String>,
}

enum Day {
    Date(Date),
    OfWeek(i8),
}

/// `end`: a day with no time stands for the midnight after it.
fn moment(text: &str, end: bool) -> Result<(Day, Time), String> {
    let parse = || {
        let lower = text.trim().to_lowercase();
        let gap = |c: char| c == ' ' || (c == 't' && lower.starts_with(|first: char| first.is_ascii_digit()));
        let (day, time) =
            lower.split_once(gap).map_or((&*lower, None), |(day, time)| (day, Some(time.trim())));
        let next = time.map_or(end, |time| time == "24:00");
        let time = match time.filter(|_| !next) {
            Some(time) => ["%H:%M", "%H:%M:%S"].iter().find_map(|form| Time::strptime(form, time).ok())?,
            None => Time::midnight(),
        };
        let day = match DAYS.iter().position(|name| day.len() >= 3 && name.starts_with(day)) {
            Some(at) => Day::OfWeek((at as i8 + i8::from(next)) % 7),
            None => {
                // A year of two digits would be long past, and the last one has no end.
                let date = Date::strptime("%Y-%m-%d", day)
                    .ok()
                    .filter(|date| (2000..3000).contains(&date.year()))?;
                Day::Date(date.checked_add(i8::from(next).days()).ok()?)
            }
        };
        Some((day, time))
    };
    parse().ok_or_else(|| {
        format!("`{text}` is no day of the week, or date in the years 2000 to 2999. Write it as `2030-12-24`, `2030-12-24 18:00` or `Fri 16:00`")
    })
}

impl TryFrom<Fields> for Window {
    type Error = String;
    fn try_from(Fields { from, until, timezone, reason }: Fields) -> Result<Self, String> {
        let zone = TimeZone::get(timezone.trim())
            .map_err(|_| format!("`{timezone}` is no time zone. Write it as `Europe/Berlin` or `UTC`"))?;
        let span = match (moment(&from, false)?, moment(&until, true)?) {
            ((Day::OfWeek(first), from), (Day::OfWeek(last), until)) => {
                Span::Weekly((first, from), (last, until))
            }
            ((Day::Date(first), from), (Day::Date(last), until)) if (first, from) < (last, until) => {
                Span::Once(first.to_datetime(from), last.to_datetime(until))
            }
            ((Day::Date(_), _), (Day::Date(_), _)) => {
                return Err("this window ends before it begins. Correct `until`".into());
            }
            _ => return Err("this window mixes a date and a day of the week. Use one kind".into()),
        };
        Ok(Self { span, zone, reason })
    }
}

impl Window {
    pub fn cron(from: &str, until: &str, zone: &str) -> Option<Self> {
        let span = Span::Cron(Box::new([from.parse().ok()?, until.parse().ok()?]));
        Some(Self { span, zone: TimeZone::get(zone).ok()?, reason: None })
    }

    /// When this window ends, if `now` is inside it.
    fn end(&self, now: Timestamp) -> Option<ZonedDateTime> {
        let local = self.zone.to_datetime(now);
        let (from, until) = match self.span {
            Span::Once(from, until) => (from, until),
            Span::Weekly(from, until) => {
                let today = (local.weekday().to_monday_zero_offset(), local.time());
                // A window that begins and ends at the same moment lasts the whole week.
                let since = today.0 - from.0 + if today < from { 7 } else { 0 };
                let lasts = until.0 - from.0 + if until <= from { 7 } else { 0 };
                let first = local.date().checked_sub(since.days()).ok()?;
                (first.to_datetime(from.1), first.checked_add(lasts.days()).ok()?.to_datetime(until.1))
            }
            Span::Cron(ref both) => {
                let from = both[0].find_previous_occurrence(&local, true).ok()?;
                (from, both[1].find_next_occurrence(&from, false).ok()?)
            }
        };
        let end = self.zone.to_ambiguous_zoned_datetime(until).later().ok()?;
        (from <= local && now < end.timestamp()).then_some(end)
    }
}

/// The window that `now` is in, and in words when it and those that follow without a gap have ended.
pub fn active(windows: &[Window], now: Timestamp) -> Option<(&Window, String)> {
    let last = |now| {
        windows.iter().filter_map(|one| Some((one, one.end(now)?))).max_by_key(|(_, end)| end.timestamp())
    };
    let (window, end) = last(now)?;
    // Bounded, because weekly windows can cover the whole week.
    let ends = std::iter::successors(Some(end), |end| last(end.timestamp()).map(|(_, end)| end));
    Some((window, ends.take(100).last()?.strftime("%a %Y-%m-%d %H:%M %Q").to_string()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ends(windows: &[(&str, &str)], now: &str) -> Option<String> {
        let window = |(from, until): &(&str, &str)| {
            let (from, until) = (from.to_string(), until.to_string());
            Window::try_from(Fields { from, until, timezone: "Europe/Berlin".into(), reason: None }).unwrap()
        };
        let windows: Vec<Window> = windows.iter().map(window).collect();
        active(&windows, now.parse().unwrap()).map(|(_, end)| end)
    }

    #[test]
    fn a_weekly_window_follows_its_zone_across_a_change_of_the_clocks() {
        let weekend = [("Fri 16:00", "monday 8:00")];
        assert_eq!(ends(&weekend, "2030-03-29T14:59Z"), None);
        assert_eq!(ends(&weekend, "2030-03-29T15:00Z").unwrap(), "Mon 2030-04-01 08:00 Europe/Berlin");
        assert_eq!(ends(&weekend, "2030-04-01T05:59Z").unwrap(), "Mon 2030-04-01 08:00 Europe/Berlin");
        assert_eq!(ends(&weekend, "2030-04-01T06:00Z"), None);
    }

    #[test]
    fn a_last_day_is_included_and_windows_that_touch_end_together() {
        let holidays = ("2030-12-24T18:00", "2030-12-27");
        assert_eq!(ends(&[holidays], "2030-12-24T16:59Z"), None);
        assert_eq!(ends(&[holidays], "2030-12-27T22:59Z").unwrap(), "Sat 2030-12-28 00:00 Europe/Berlin");
        assert_eq!(
            ends(&[("Sat", "Sun"), holidays], "2030-12-25T12:00Z").unwrap(),
            "Mon 2030-12-30 00:00 Europe/Berlin"
        );
    }

    #[test]
    fn a_year_that_would_never_hold_is_refused() {
        assert!(moment("2999-12-31", true).is_ok());
        assert!(["30-12-24", "9999-12-30"].iter().all(|date| moment(date, true).is_err()));
    }

    #[test]
    fn of_gitlabs_periods_only_those_under_way_give_the_end() {
        let periods = [("0 23 * * FRI", "0 7 * * 1"), ("0 0 20 12 *", "0 6 2 1 *")]
            .map(|(from, until)| Window::cron(from, until, "Europe/Berlin").unwrap());
        let end = |now: &str| active(&periods, now.parse().unwrap()).map(|(_, end)| end);
        assert_eq!(end("2030-03-29T21:59:59.5Z"), None);
        assert_eq!(end("2030-03-29T22:00:00.5Z").unwrap(), "Mon 2030-04-01 07:00 Europe/Berlin");
        assert_eq!(end("2030-04-01T05:00Z"), None);
        assert_eq!(end("2030-12-21T12:00Z").unwrap(), "Thu 2031-01-02 06:00 Europe/Berlin");
    }
}
