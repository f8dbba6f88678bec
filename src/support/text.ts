import { isUtf8 } from "node:buffer";
import { Refusal } from "./errors.ts";

const UTF_16: Record<string, string | undefined> = { fffe: "utf-16le", feff: "utf-16be" };

/**
 * The text of a file that a person gives tfchat, without its byte order mark. A lenient decoder would put U+FFFD
 * for what it cannot read, and a rule would then quietly miss its root. Windows PowerShell's > writes UTF-16.
 */
export function decodeText(bytes: Buffer, name: string, { orUtf16 = false } = {}): string {
  const utf16 = UTF_16[bytes.toString("hex", 0, 2)];
  if (utf16 && !orUtf16) throw new Refusal(`${name} is in UTF-16, not UTF-8. Save it as UTF-8.`);
  try {
    return new TextDecoder(utf16 ?? "utf-8", { fatal: true }).decode(bytes);
  } catch {
    if (utf16) throw new Refusal(`${name} begins as UTF-16, and does not go on so. Save it as UTF-8.`);
    // The line itself may hold a secret.
    const lines = bytes.toString("latin1").split("\n");
    const line = lines.findIndex((text) => !isUtf8(Buffer.from(text, "latin1"))) + 1;
    throw new Refusal(
      `${name}, line ${line}: this is not UTF-8 text, but in another encoding, such as Windows-1252. Save it as UTF-8.`,
    );
  }
}
