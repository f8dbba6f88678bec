import { setFlagsFromString } from "node:v8";

/**
 * tfchat computes in bursts of seconds, such as reading a repository. V8 would spend more on inlining, and on
 * optimising long functions, than the faster code saves.
 */
export function compileCheaply(): void {
  setFlagsFromString("--no-turbo-inlining");
  setFlagsFromString("--max-optimized-bytecode-size=600");
}
