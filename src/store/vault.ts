import { createCipheriv, createDecipheriv, createHmac, hkdfSync, randomBytes } from "node:crypto";
import type { Redis } from "ioredis";
import type { z } from "zod";
import { noteGarbage } from "../support/garbage.ts";
import { compress, compressPieces, decompress, decompressInPieces } from "./compression.ts";
import { keyName, parseStored } from "./keys.ts";

const NONCE_BYTES = 12;
const TAG_BYTES = 16;
const HEAD_BYTES = NONCE_BYTES + TAG_BYTES;
/** A larger value travels in parts, since encrypting it and sending it each make copies. */
const PART_BYTES = 2 * 1024 * 1024;
/** How long the parts of a value outlast a process that died while it sent them. */
const DRAFT_MS = 600_000;
/** Gives a draft its head, name and life, if it has the length that was sent. Returns the length that it has. */
const PUBLISH = `
local length = redis.call("STRLEN", KEYS[1])
if length == tonumber(ARGV[1]) then
  redis.call("SETRANGE", KEYS[1], 0, ARGV[2])
  redis.call("RENAME", KEYS[1], KEYS[2])
  redis.call("PEXPIRE", KEYS[2], ARGV[3])
end
return length`;

/** Encrypted, expiring values. Each is bound to its name, so that one cannot stand in for another. */
export class Vault {
  readonly #redis: Redis;
  readonly #cipherKey: Buffer;
  readonly #hashKey: Buffer;

  constructor(redis: Redis, secretKey: string) {
    const derive = (purpose: string) => Buffer.from(hkdfSync("sha256", secretKey, "tfchat", purpose, 32));
    this.#redis = redis;
    this.#cipherKey = derive("encryption");
    this.#hashKey = derive("fingerprints");
  }

  /** A plain hash over a short password could be searched for by anyone who reads Redis or the audit log. */
  blind(hash: string): string {
    return createHmac("sha256", this.#hashKey).update(hash).digest("hex");
  }

  seal(name: string, value: Buffer | string): Buffer {
    const nonce = randomBytes(NONCE_BYTES);
    const cipher = this.#cipher(name, nonce);
    const body = [cipher.update(value), cipher.final()];
    return Buffer.concat([nonce, cipher.getAuthTag(), ...body]);
  }

  /** Undefined if it was altered, or sealed with another key. */
  unseal(name: string, sealed: Buffer): Buffer | undefined {
    return this.#unsealInPlace(name, Buffer.from(sealed));
  }

  async put(name: string, value: Buffer | string, lifeMs: number): Promise<void> {
    if (value.length > PART_BYTES)
      return this.#putInParts(name, [typeof value === "string" ? Buffer.from(value) : value], lifeMs);
    await this.#redis.set(keyName("vault", name), this.seal(name, value), "PX", Math.ceil(lifeMs));
  }

  /** What cannot be decrypted counts as expired, so that it costs only itself. */
  async get(name: string): Promise<Buffer | undefined> {
    const sealed = await this.#read(name);
    return sealed && this.#unsealInPlace(name, sealed);
  }

  /** It is there, but was altered, or sealed with another key. */
  async isUnreadable(name: string): Promise<boolean> {
    const sealed = await this.#read(name);
    return sealed !== undefined && !this.#unsealInPlace(name, sealed);
  }

  async getJson<T>(name: string, schema: z.ZodType<T>): Promise<T | undefined> {
    const json = await this.getText(name);
    return json === undefined ? undefined : parseStored({ name, schema }, json);
  }

  async putText(name: string, text: string, lifeMs: number): Promise<void> {
    await this.put(name, await compress(text), lifeMs);
  }

  async getText(name: string): Promise<string | undefined> {
    const stored = await this.get(name);
    return stored && decompress(stored);
  }

  /** For a text that is too long to hold. */
  async putPieces(name: string, pieces: AsyncIterable<string>, lifeMs: number): Promise<void> {
    await this.#putInParts(name, compressPieces(pieces), lifeMs);
  }

  async getPieces(name: string): Promise<AsyncIterable<string> | undefined> {
    const stored = await this.get(name);
    return stored && decompressInPieces(stored);
  }

  async remove(name: string): Promise<void> {
    await this.#redis.unlink(keyName("vault", name));
  }

  #cipher(name: string, nonce: Buffer) {
    return createCipheriv("aes-256-gcm", this.#cipherKey, nonce).setAAD(Buffer.from(name));
  }

  #unsealInPlace(name: string, sealed: Buffer): Buffer | undefined {
    try {
      const decipher = createDecipheriv("aes-256-gcm", this.#cipherKey, sealed.subarray(0, NONCE_BYTES), {
        authTagLength: TAG_BYTES,
      });
      decipher.setAAD(Buffer.from(name)).setAuthTag(sealed.subarray(NONCE_BYTES, HEAD_BYTES));
      const body = sealed.subarray(HEAD_BYTES);
      for (const part of partsOf(body)) noteGarbage(decipher.update(part).copy(part));
      decipher.final();
      return body;
    } catch {
      return undefined;
    }
  }

  /** Stores what `seal` would give. It gets its name only when it is whole. */
  async #putInParts(name: string, chunks: AsyncIterable<Buffer> | Buffer[], lifeMs: number): Promise<void> {
    const nonce = randomBytes(NONCE_BYTES);
    const cipher = this.#cipher(name, nonce);
    const draft = keyName("drafts", nonce.toString("hex"));
    let sent = HEAD_BYTES;
    // Between two parts, Redis may have restarted, or given way to a replica that was behind.
    const confirm = (length: unknown) => {
      if (length !== sent) throw new Error("Redis lost part of a value while it was being stored.");
    };
    try {
      await this.#redis.set(draft, Buffer.alloc(HEAD_BYTES), "PX", DRAFT_MS);
      for await (const chunk of chunks) {
        for (const part of partsOf(chunk)) {
          const [length] = await Promise.all([
            this.#redis.append(draft, cipher.update(part)),
            this.#redis.pexpire(draft, DRAFT_MS),
          ]);
          sent += part.length;
          confirm(length);
          noteGarbage(2 * part.length);
        }
      }
      cipher.final();
      const head = Buffer.concat([nonce, cipher.getAuthTag()]);
      confirm(
        await this.#redis.eval(PUBLISH, 2, draft, keyName("vault", name), sent, head, Math.ceil(lifeMs)),
      );
    } catch (error) {
      // If Redis is full, the draft would keep it so.
      await this.#redis.unlink(draft).catch(() => {});
      throw error;
    }
  }

  async #read(name: string): Promise<Buffer | undefined> {
    const key = keyName("vault", name);
    const partAt = (at: number) => this.#redis.getrangeBuffer(key, at, at + PART_BYTES - 1);
    const first = await partAt(0);
    // The client's buffer may be shared with other replies.
    if (first.length < PART_BYTES) return first.length > 0 ? Buffer.from(first) : undefined;
    const sealed = Buffer.alloc(await this.#redis.strlen(key));
    for (let at = 0; at < sealed.length; at += PART_BYTES) {
      const part = at === 0 ? first : await partAt(at);
      if (part.length === 0) return undefined;
      noteGarbage(2 * part.copy(sealed, at));
    }
    return sealed.length > 0 ? sealed : undefined;
  }
}

function* partsOf(bytes: Buffer): Iterable<Buffer> {
  for (let at = 0; at < bytes.length; at += PART_BYTES) yield bytes.subarray(at, at + PART_BYTES);
}
