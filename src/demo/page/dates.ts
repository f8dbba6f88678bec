const DATE_TOKEN = /<!date\^(\d+)\^([^|^>]*)(?:\^[^|>]*)?(?:\|[^>]*)?>/g;

const FORMATS: Record<string, Intl.DateTimeFormatOptions> = {
  date: { dateStyle: "long" },
  date_short: { dateStyle: "medium" },
  date_long: { dateStyle: "full" },
  time: { timeStyle: "short" },
  time_secs: { timeStyle: "medium" },
};
const UNITS = [
  ["day", 86_400],
  ["hour", 3600],
  ["minute", 60],
] as const;

/** Writes out Slack's date tokens. The page is served on loopback, so this process has its reader's time zone. */
export function withDates(text: string): string {
  return text.replaceAll(DATE_TOKEN, (_token, seconds: string, format: string) =>
    format.replaceAll(/\{(\w+)\}/g, (_field, name: string) => field(name, new Date(Number(seconds) * 1000))),
  );
}

function field(name: string, date: Date): string {
  const relative = new Intl.RelativeTimeFormat("en", { numeric: "auto" });
  if (name === "date_num") return date.toLocaleDateString("sv");
  if (name === "ago") {
    const seconds = (date.getTime() - Date.now()) / 1000;
    const [unit, length] = UNITS.find(([, least]) => Math.abs(seconds) >= least) ?? [];
    return unit && length ? relative.format(Math.trunc(seconds / length), unit) : "just now";
  }
  const days = Math.round((midnightOf(date) - midnightOf(new Date())) / 86_400_000);
  if (name.endsWith("_pretty") && Math.abs(days) <= 1) return relative.format(days, "day");
  return date.toLocaleString("en", FORMATS[name.replace("_pretty", "")]);
}

function midnightOf(date: Date): number {
  return new Date(date).setHours(0, 0, 0, 0);
}
