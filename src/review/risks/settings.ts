// Checks of plain settings: switches, periods and lists.
import { listed } from "../findings.ts";
import { allAt, textsAt } from "./attributes.ts";
import { isAnywhere } from "./networks.ts";
import type { RiskKind } from "./risk.ts";
import type { Check, Reading } from "./rule.ts";
import { isUnknown, UNKNOWN } from "./unknown.ts";

/** A test of a resource's values. It is undefined where they are unknown until the apply. */
export interface Setting {
  attributes: string[];
  holds(reading: Reading): boolean | undefined;
}

function testing(path: string, test: (text: string) => boolean): Setting {
  return {
    attributes: [path],
    holds({ values }) {
      const texts = textsAt(values, path);
      return (
        texts.some((text) => !isUnknown(text) && test(text)) || (texts.some(isUnknown) ? undefined : false)
      );
    },
  };
}

/** The attribute is, or its list has, one of these values. By default, true. */
export function is(path: string, ...wanted: (string | boolean)[]): Setting {
  const texts = (wanted.length > 0 ? wanted : [true]).map((value) => String(value).toLowerCase());
  return testing(path, (text) => texts.includes(text.toLowerCase()));
}

export function isLike(path: string, pattern: RegExp): Setting {
  return testing(path, (text) => pattern.test(text));
}

export function hasAnywhere(path: string): Setting {
  return testing(path, isAnywhere);
}

/** The attribute has a value, or the block is there. */
export function isSet(path: string): Setting {
  return { attributes: [path], holds: ({ values }) => allAt(values, path).length > 0 };
}

export const EXISTS: Setting = { attributes: [], holds: () => true };

export function not(setting: Setting): Setting {
  return {
    attributes: setting.attributes,
    holds(reading) {
      const holds = setting.holds(reading);
      return holds === undefined ? undefined : !holds;
    },
  };
}

/** It held before the change. */
export function was(setting: Setting): Setting {
  return { ...setting, holds: (reading) => reading.side === "before" && setting.holds(reading) };
}

export function anyOf(...settings: Setting[]): Setting {
  return {
    attributes: settings.flatMap(({ attributes }) => attributes),
    holds(reading) {
      const answers = settings.map((setting) => setting.holds(reading));
      return answers.includes(true) || (answers.includes(undefined) ? undefined : false);
    },
  };
}

export function allOf(...settings: Setting[]): Setting {
  return not(anyOf(...settings.map(not)));
}

/** A risk when the setting comes to hold, in a new resource too. */
export function opens(setting: Setting, message: string, kind: RiskKind = "public-access"): Check<true> {
  return {
    subject: message,
    attributes: setting.attributes,
    read: (reading) => (setting.holds(reading) ? [true] : []),
    worse: ({ before }) => (before.length === 0 ? [{ kind, message }] : []),
  };
}

/** Like `opens`, for each thing that the attribute names: that one is open says nothing of the next. */
export function opensEach(path: string, setting: Setting, message: string, kind: RiskKind): Check<string> {
  return {
    subject: message,
    attributes: [path, ...setting.attributes],
    read: (reading) => (setting.holds(reading) ? [textsAt(reading.values, path).join()] : []),
    worse: ({ before, after }) => (after.every((name) => before.includes(name)) ? [] : [{ kind, message }]),
  };
}

/** A risk when the setting held, and no longer does. */
export function protects(setting: Setting, message: string, kind: RiskKind = "protection-off"): Check<true> {
  return {
    subject: `lost: ${message}`,
    isProtection: true,
    attributes: setting.attributes,
    read: (reading) => (setting.holds(reading) === false ? [] : [true]),
    worse: ({ before, after }) => (before.length > 0 && after.length === 0 ? [{ kind, message }] : []),
  };
}

export const deletionProtection = (setting: Setting) => protects(setting, "Turns off deletion protection.");
export const encryption = (setting: Setting) => protects(setting, "Turns off encryption at rest.");
export const encryptionInTransit = (setting: Setting) =>
  protects(setting, "Stops requiring encryption in transit.");
export const ownKey = (setting: Setting) => protects(setting, "Stops encrypting with your own key.");
export const backups = (setting: Setting) => protects(setting, "Turns off backups.");
export const pointInTimeRecovery = (setting: Setting) =>
  protects(setting, "Turns off point-in-time recovery.");
export const versioning = (setting: Setting) => protects(setting, "Turns off versioning.");
export const accessLogs = (setting: Setting) => protects(setting, "Turns off access logs.");
export const keptPrivate = (setting: Setting) =>
  protects(setting, "Allows access from public networks.", "public-access");

interface Period {
  /** What is kept, in the plural. */
  of: string;
  unit?: string;
  /** Whether 0, or no value, means for ever. Otherwise it means not at all. */
  zeroIsForever?: boolean;
  when?: Setting;
}

/** A risk when things are kept for a shorter time. */
export function retention(
  path: string,
  { of, unit = "days", zeroIsForever, when = EXISTS }: Period,
): Check<number> {
  const worded = (period: number) =>
    period === Infinity ? "no limit" : `${period} ${period === 1 ? unit.slice(0, -1) : unit}`;
  return {
    subject: `retention of ${of}`,
    isProtection: true,
    attributes: [path, ...when.attributes],
    read(reading) {
      if (reading.side === "before" && !when.holds(reading)) return [];
      const texts = textsAt(reading.values, path);
      if (texts.some(isUnknown)) return [Infinity];
      const periods = texts.map(Number).filter((period) => period > 0);
      // Each block, such as a rule of a backup plan, has its own period.
      const blocks = Math.max(1, allAt(reading.values, path.split(".")[0]).length);
      return periods.length < blocks && zeroIsForever ? [Infinity] : periods;
    },
    worse({ before, after }) {
      const [was, now] = [Math.max(0, ...before), Math.max(0, ...after)];
      if (now >= was) return [];
      if (now === 0) return [{ kind: "protection-off", message: `Turns off ${of}.` }];
      const message = `Cuts the retention of ${of} from ${worded(was)} to ${worded(now)}.`;
      return [{ kind: "protection-off", message, discreet: `Cuts the retention of ${of}.` }];
    },
  };
}

/** A risk when a kind of log leaves the list. Each of `groups` has all that are audited. */
export function logs(path: string | string[], audited = /./, groups: string[] = []): Check<string> {
  const attributes = [path].flat();
  return {
    subject: "logs",
    isProtection: true,
    attributes,
    read: ({ values }) => textsAt(values, ...attributes).filter((log) => isUnknown(log) || audited.test(log)),
    worse({ before, after }) {
      const hasAll = [UNKNOWN, ...groups].some((group) => after.includes(group));
      const lost = hasAll ? [] : [...new Set(before)].filter((log) => !after.includes(log));
      const message = `Turns off the ${listed(lost)} logs.`;
      return lost.length > 0 ? [{ kind: "protection-off", message, discreet: "Turns off audit logs." }] : [];
    },
  };
}
