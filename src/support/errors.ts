/** A failure whose message is written for the person who asked: it names the cause and the way out. */
export class Refusal extends Error {
  override name = "Refusal";
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
