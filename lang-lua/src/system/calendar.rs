//! C's `localtime` and `mktime`. They reach years that jiff does not, and accept fields that are out of range. The
//! Gregorian calendar repeats every 400 years, so a far date is moved by whole cycles to where jiff can answer.

use jiff::civil::{Date, DateTime};
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};

const DAY: i64 = 86_400;
const CYCLE_YEARS: i64 = 400;
const CYCLE_SECONDS: i64 = 146_097 * DAY;
/// Dates this many cycles from 1970 are used as they are. Beyond, a zone's rules no longer change.
const DIRECT_CYCLES: i64 = 4;
/// C counts years from this one, in an `int`.
pub const BASE_YEAR: i64 = 1900;
const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);
/// How far to either side `to_time` looks for the summer or winter offset that it was told to use.
const SEASON_SEARCH_MONTHS: i64 = 12;

/// A moment as a zone's clocks and calendars show it.
pub struct LocalTime {
    pub year: i64,
    /// Right in everything but its year.
    pub civil: DateTime,
    pub time: i64,
    pub offset: i32,
    pub summer_time: bool,
    pub zone_name: String,
}

/// A date whose fields may be out of range, each within a C `int`.
pub struct Fields {
    pub year: i64,
    pub month: i64,
    pub day: i64,
    pub hour: i64,
    pub minute: i64,
    pub second: i64,
    pub summer_time: Option<bool>,
}

pub fn now() -> i64 {
    Timestamp::now().as_second()
}

/// The zone that `!` asks for, under C's name for it.
pub fn universal_zone() -> TimeZone {
    TimeZone::posix("GMT0").unwrap_or(TimeZone::UTC)
}

/// Splits a time into a moment that jiff can hold and the cycles by which it was moved.
fn near(time: i64) -> (Timestamp, i64) {
    let cycles = time / CYCLE_SECONDS;
    let moved = cycles - cycles.clamp(-DIRECT_CYCLES, DIRECT_CYCLES);
    (Timestamp::from_second(time - moved * CYCLE_SECONDS).expect("within 2000 years of 1970"), moved)
}

/// `None` if the year does not fit C's `struct tm`.
pub fn from_time(time: i64, zone: &TimeZone) -> Option<LocalTime> {
    let (moment, cycles) = near(time);
    let info = zone.to_offset_info(moment);
    let civil = info.offset().to_datetime(moment);
    let year = i64::from(civil.year()) + cycles * CYCLE_YEARS;
    i32::try_from(year - BASE_YEAR).ok()?;
    let (offset, summer_time) = (info.offset().seconds(), info.dst().is_dst());
    Some(LocalTime { year, civil, time, offset, summer_time, zone_name: info.abbreviation().to_owned() })
}

pub fn to_time(fields: &Fields, zone: &TimeZone) -> Option<LocalTime> {
    let (year, month) = (fields.year + (fields.month - 1).div_euclid(12), (fields.month - 1).rem_euclid(12) + 1);
    let first = Date::new(year.rem_euclid(CYCLE_YEARS) as i16, month as i8, 1).ok()?;
    let clock = first.duration_since(EPOCH.date()).as_secs()
        + year.div_euclid(CYCLE_YEARS) * CYCLE_SECONDS
        + (fields.day - 1) * DAY
        + (fields.hour * 60 + fields.minute) * 60
        + fields.second;
    let civil = Offset::UTC.to_datetime(near(clock).0);
    let moment = zone.to_ambiguous_timestamp(civil).compatible().ok()?;
    let offset = match fields.summer_time {
        Some(wanted) => offset_in_season(zone, moment, wanted),
        None => civil.duration_since(EPOCH).as_secs() - moment.as_second(),
    };
    from_time(clock - offset, zone)
}

/// The offset of the summer or winter time nearest to `moment`. A zone with no such season is taken to be an hour off.
fn offset_in_season(zone: &TimeZone, moment: Timestamp, summer: bool) -> i64 {
    let months = (0..=SEASON_SEARCH_MONTHS).flat_map(|months| [-months, months]);
    let nearest = months
        .map(|months| zone.to_offset_info(moment + SignedDuration::from_hours(months * 30 * 24)))
        .find(|info| info.dst().is_dst() == summer);
    let guess = || zone.to_offset(moment).seconds() + if summer { 3600 } else { -3600 };
    nearest.map_or_else(guess, |info| info.offset().seconds()).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn noon(year: i64, month: i64, day: i64) -> Fields {
        Fields { year, month, day, hour: 12, minute: 0, second: 0, summer_time: None }
    }

    #[test]
    fn fields_out_of_range_carry() {
        let local = to_time(&noon(2023, 15, 0), &TimeZone::UTC).unwrap();
        assert_eq!((local.civil.to_string().as_str(), local.time), ("2024-02-29T12:00:00", 1709208000));
    }

    #[test]
    fn years_reach_as_far_as_in_c() {
        let last = i64::from(i32::MAX) + BASE_YEAR;
        assert_eq!(to_time(&noon(last, 12, 31), &TimeZone::UTC).unwrap().year, last);
        assert!(to_time(&noon(last, 12, 32), &TimeZone::UTC).is_none());
        assert!(from_time(i64::MIN, &TimeZone::UTC).is_none());
    }

    #[test]
    fn a_stated_season_wins() {
        let zone = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        let summer = to_time(&noon(2020, 7, 1), &zone).unwrap();
        let stated = to_time(&Fields { summer_time: Some(false), ..noon(2020, 7, 1) }, &zone).unwrap();
        assert_eq!((summer.summer_time, summer.zone_name.as_str(), stated.time - summer.time), (true, "CEST", 3600));
    }
}
