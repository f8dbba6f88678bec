import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { parseCommand } from "../../src/slack/grammar/parse.ts";

beforeAll(() => void vi.useFakeTimers({ toFake: ["Date"], now: Date.parse("2026-12-16T10:00Z") }));
afterAll(() => void vi.useRealTimers());

const parse = (text) => parseCommand(text, 2000);

test.each([
  ["infra --for 90m release day", "2026-12-16T11:30", { dir: undefined, reason: "release day" }],
  ["infra aws/ —for=90m release", "2026-12-16T11:30", { dir: "aws", reason: "release" }],
  ["infra . --for 1 hour 30 minutes - release", "2026-12-16T11:30", { dir: undefined, reason: "release" }],
  ["infra */prod -w eu --for 2h 3 days of outage", "2026-12-16T12:00", { reason: "3 days of outage" }],
  ["infra --for 2h -w eu -d aws no --destroy", "2026-12-16T12:00", { dir: "aws", workspace: "eu" }],
  ["infra --for 2h wait --for the *audit*", "2026-12-16T12:00", { reason: "wait --for the *audit*" }],
  ["infra --for 2h --reason big sale", "2026-12-16T12:00", { reason: "big sale" }],
  ['infra --reason "big sale" --for 2h', "2026-12-16T12:00", { reason: "big sale" }],
  ["infra aws --reason big sale --for 2h", "2026-12-16T12:00", { dir: "aws", reason: "big sale" }],
  ['infra aws "big sale" --for 2h', "2026-12-16T12:00", { dir: "aws", reason: "big sale" }],
  ["infra --for 2h sale -w eu", "2026-12-16T12:00", { otherReading: { workspace: "eu", reason: "sale" } }],
  ["infra --until 2027-01-04 holidays", "2027-01-04T00:00", { reason: "holidays" }],
  ["infra --until 2027-01-04 09:00 holidays", "2027-01-04T09:00", { reason: "holidays" }],
  ["infra --until=2027-01-04 09:00 CET, holidays", "2027-01-04T08:00", { reason: "holidays" }],
  ["infra --until “Jan 4, 9am” 5 hosts", "2027-01-04T09:00", { reason: "5 hosts" }],
  ["infra --until Jan 4 at 9 pm Asia/Tokyo audit", "2027-01-04T12:00", { reason: "audit" }],
  ["infra --until 2027-01-04 09:00 Friday release", "2027-01-04T09:00", { reason: "Friday release" }],
  ["infra --until 2027-01-04T09:00Z the time of year", "2027-01-04T09:00", { reason: "the time of year" }],
  ["infra --until 18:00 quiet time", "2026-12-16T18:00", { reason: "quiet time" }],
  ["infra --until 2027-01-04 09:00Z audit", "2027-01-04T09:00", { reason: "audit" }],
  ["infra --until 2027-01-04 9amCET audit", "2027-01-04T08:00", { reason: "audit" }],
  ["infra --until 2027-01-04 9:00 p.m. ET audit", "2027-01-05T02:00", { reason: "audit" }],
  ["infra --until 2027-01-04 09:00 UTC +2 audit", "2027-01-04T07:00", { reason: "audit" }],
  ["infra --until 6pm get ready", "2026-12-16T18:00", { reason: "get ready" }],
  ['infra --until friday "5 hosts down"', "2026-12-18T00:00", { reason: "5 hosts down" }],
  ["infra --until friday local testing", "2026-12-18T00:00", { reason: "local testing" }],
])("freeze %s", (text, until, fields) => {
  expect(parse(`freeze ${text}`)).toMatchObject({ repo: "infra", until: Date.parse(`${until}Z`), ...fields });
});

test.each([
  ["infra aws release", "Say when"],
  ["infra --for 2h", "Give a reason"],
  ["infra --for", "needs a value"],
  ["infra --for 90 release", "not a length of time"],
  ["infra --for 2h --until friday release", "one end"],
  ["infra --for 2y release", "at most 366 days"],
  ["infra --untill friday release", "--until"],
  ["infra --for 2h --workspce eu release", "--workspace"],
  ["infra@main --for 2h release", "no branch"],
  ["infra aws gcp --for 2h release", "one directory"],
  ["infra aws gcp --for 2h", "one directory"],
  ["infra ../x --for 2h release", "outside"],
  ["infra !aws --for 2h release", "leave roots out"],
  ["infra --until friday 5 release", "not a time of day"],
  ["infra --until 2027-01-04 25:00 release", "not a time of day"],
  ["infra --until 2027-01-04 09:00 IST release", "one time zone"],
  ["infra --until 09:00 EAST is down", "one time zone"],
  ["infra --until 9am Berlin time release", "one time zone"],
  ["infra --until 6pm central DB move", "put the reason in quotes"],
  ["infra --until 2027-01-04 09:00IST release", "not a time of day"],
  ["infra --until 2027-01-04 09:00 Berlin release", "one time zone"],
  ["infra --until 2027-01-04 09:00 +25:00 release", "no time zone"],
  ["infra --until friday midnight release", "start or the end"],
  ["infra --until 2026-12-15 release", "has passed"],
])("freeze %s is refused", (text, why) => expect(() => parse(`freeze ${text}`)).toThrow(why));

test.each([
  ["--until friday", true],
  ["--until 2027-01-04", true],
  ["--until tomorrow CET", true],
  ["--until 2027-01-04 00:00", false],
  ["--until friday noon", false],
  ["--until in 2 days", false],
  ["--for 14h", false],
])("whether freeze %s named a day alone is %s", (end, endsAtDayStart) => {
  expect(parse(`freeze infra ${end} sale`)).toMatchObject({ endsAtDayStart });
});

test("unfreeze names a scope as freeze does", () => {
  expect(parse("unfreeze infra **")).toEqual({ verb: "unfreeze", repo: "infra" });
  expect(parse("unfreeze infra ./aws/ -w eu")).toMatchObject({ dir: "aws", workspace: "eu" });
});
