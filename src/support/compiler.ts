import { setFlagsFromString } from "node:v8";

/**
 * tfchat computes in bursts of seconds, such as reading a repository. With inlining, V8 spends more on optimising
 * that code than the faster code saves.
 */
export function compileCheaply(): void {
  setFlagsFromString("--no-turbo-inlining");
}
