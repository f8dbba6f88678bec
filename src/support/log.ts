import { pino, type Logger } from "pino";
import pretty from "pino-pretty";
import type { Redactor } from "./redact.ts";

export type Log = Logger;

/** JSON lines, or readable lines on a terminal. */
export function createLog(redactor: Redactor, level: string): Log {
  const destination = process.stdout.isTTY ? pretty({ ignore: "pid,hostname", sync: true }) : process.stdout;
  return pino({ level, hooks: { streamWrite: (line) => redactor.scrub(line) } }, destination);
}
