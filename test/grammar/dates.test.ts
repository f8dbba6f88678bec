import { afterEach, describe, expect, test, vi } from "vitest";
import { readDate, readDuration } from "../../src/slack/grammar/dates.ts";

/** A Wednesday. */
const NOW = Date.parse("2026-12-16T10:00Z");
const read = (text, tense = "future", now = NOW) =>
  new Date(readDate(text, tense, now)).toISOString().slice(0, 16);

afterEach(() => vi.unstubAllEnvs());

describe.each(["UTC", "America/Los_Angeles", "Pacific/Auckland"])("on a machine in %s", (zone) => {
  test.each([
    ["2027-01-04", "2027-01-04T00:00"],
    ["2027-01-04 09:00", "2027-01-04T09:00"],
    ["2027‑01‑04　０９：００", "2027-01-04T09:00"],
    ["2027-01-04T09:00", "2027-01-04T09:00"],
    ["2027-01-04t09:00:00.000z", "2027-01-04T09:00"],
    ["2027-01-04T09:00:00+02:00", "2027-01-04T07:00"],
    ["2027-01-04 09:00 +0530", "2027-01-04T03:30"],
    ["2027-01-04 09:00 UTC-8", "2027-01-04T17:00"],
    ["2027-01-04 09:00 (utc)", "2027-01-04T09:00"],
    ["2027-01-04 9 am pst", "2027-01-04T17:00"],
    ["2027-01-04 CET", "2027-01-03T23:00"],
    ["2027-07-04 09:00 CET", "2027-07-04T07:00"],
    ["2027-07-04 09:00 Europe/London", "2027-07-04T08:00"],
    ["2027-01-04 09:00 Europe/London", "2027-01-04T09:00"],
    ["2027-03-14 02:30", "2027-03-14T02:30"],
    ["2027/01/04", "2027-01-04T00:00"],
    ["24.12.2026", "2026-12-24T00:00"],
    ["12/24", "2026-12-24T00:00"],
    ["Jan 4th, 2027 at 9:30pm", "2027-01-04T21:30"],
    ["4 January", "2027-01-04T00:00"],
    ["Mon 4 Jan 09:00", "2027-01-04T09:00"],
    ["monday", "2026-12-21T00:00"],
    ["next monday 9am", "2026-12-21T09:00"],
    ["wednesday 18:00", "2026-12-16T18:00"],
    ["tomorrow", "2026-12-17T00:00"],
    ["tomorrow noon", "2026-12-17T12:00"],
    ["18:00", "2026-12-16T18:00"],
    ["09:00", "2026-12-17T09:00"],
    ["9am PT", "2026-12-16T17:00"],
    ["midnight", "2026-12-17T00:00"],
    ["in 2 hours", "2026-12-16T12:00"],
  ])("%s is %s UTC", (text, expected) => {
    vi.stubEnv("TZ", zone);
    expect(read(text)).toBe(expected);
  });
});

test("tomorrow is the day after today in the zone that is named", () => {
  expect(read("tomorrow 9am PST", "future", Date.parse("2026-12-17T02:00Z"))).toBe("2026-12-17T17:00");
});

test.each([
  ["2026-12-01", "2026-12-01 00:00 UTC, which has passed"],
  ["today", "has passed"],
  ["today 09:00", "has passed"],
  ["dec 15", "Write the year"],
  ["01/04/2027", "day or the month first"],
  ["04.01.2027", "day or the month first"],
  ["1/4", "day or the month first"],
  ["wednesday", "either of two weeks"],
  ["next friday", "either of two weeks"],
  ["tuesday 2027-01-04", "does not fall"],
  ["friday at 5", "time of day"],
  ["January", "no day"],
  ["monday morning", "vague"],
  ["next week", "vague"],
  ["17h", "length of time"],
  ["2027-02-30", "not a date"],
  ["2027-01-04 25:00", "not a date"],
  ["monday - friday", "not a date"],
  ["2027-01-04 09:00 IST", "not a date"],
  ["2027-01-04 09:00 Europe/Berlim", "no time zone"],
  ["2027-01-04T09:00Z CET", "two zones"],
  ["2027-03-28 02:30 Europe/Berlin", "change of the clocks"],
  ["2027-10-31 02:30 Europe/Berlin", "change of the clocks"],
  ["", "not a date"],
])("%s is refused", (text, why) => expect(() => read(text)).toThrow(why));

test.each([
  ["2026-12-01", "2026-12-01T00:00"],
  ["dec 1", "2026-12-01T00:00"],
  ["dec 16", "2026-12-16T00:00"],
  ["monday", "2026-12-14T00:00"],
  ["last monday", "2026-12-14T00:00"],
  ["yesterday", "2026-12-15T00:00"],
  ["09:00", "2026-12-16T09:00"],
  ["18:00", "2026-12-15T18:00"],
  ["3 days ago", "2026-12-13T10:00"],
  ["7d", "2026-12-09T10:00"],
])("looking back, %s is %s UTC", (text, expected) => expect(read(text, "past")).toBe(expected));

test("looking back, a date to come is refused", () => {
  expect(() => read("2027-01-04", "past")).toThrow("still to come");
});

test.each([
  ["90m", 90],
  ["90 mins", 90],
  ["1.5H", 90],
  ["1h30", 90],
  ["1h 30m", 90],
  ["1 hour and 30 minutes", 90],
  ["９０ｍ", 90],
  ["an hour", 60],
  ["2 days", 2880],
  ["1w", 10_080],
  ["30s", 0.5],
])("%s is %s minutes", (text, minutes) => expect(readDuration(text)).toBe(minutes * 60_000));

test.each(["90", "0m", "-1h", "1,5h", "1:30", "1M", "5ms", "2 parsecs", "2h 2h", "1e3m", "ever", ""])(
  "%s is no length of time",
  (text) => expect(() => readDuration(text)).toThrow("not a length of time"),
);
