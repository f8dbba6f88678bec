// The two calls of Terraform's plugin protocol that `show` makes. Their messages are passed on as bytes.
import { mkdtemp, realpath } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { z } from "zod";
import { removeTree } from "../files/job-files.ts";

/** A socket's whole path has about 100 bytes. */
const LONGEST_TMPDIR = 50;

/** What a provider answered. One that is older than resource identities has none. */
export const providerSchemaSchema = z.object({
  protocol: z.literal([5, 6]),
  schema: z.instanceof(Buffer),
  identities: z.instanceof(Buffer).optional(),
});
export type ProviderSchema = z.output<typeof providerSchemaSchema>;

export function methodsOf(protocol: ProviderSchema["protocol"]) {
  const service = `/tfplugin${protocol}.Provider`;
  return {
    schema: `${service}/${protocol === 5 ? "GetSchema" : "GetProviderSchema"}`,
    identities: `${service}/GetResourceIdentitySchemas`,
  };
}

export const asIs = (bytes: Buffer) => bytes;

/** Lends a private folder whose path is short enough for sockets, which the data folder's may not be. */
export async function withSocketFolder<T>(use: (dir: string) => Promise<T>): Promise<T> {
  const usual = await realpath(tmpdir());
  const dir = await mkdtemp(join(Buffer.byteLength(usual) > LONGEST_TMPDIR ? "/tmp" : usual, "tfchat-"));
  try {
    return await use(dir);
  } finally {
    await removeTree(dir);
  }
}
