import { createCipheriv, createDecipheriv, createHmac, hkdfSync, randomBytes } from "node:crypto";
import { mkdir, readFile } from "node:fs/promises";
import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Redis } from "ioredis";
import type { z } from "zod";
import { Refusal } from "../support/errors.ts";
import { writeWhole } from "../support/whole-file.ts";
import { keyName, parseStored } from "./keys.ts";

const NONCE_BYTES = 12;
const TAG_BYTES = 16;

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
    const cipher = createCipheriv("aes-256-gcm", this.#cipherKey, nonce).setAAD(Buffer.from(name));
    const body = [cipher.update(value), cipher.final()];
    return Buffer.concat([nonce, cipher.getAuthTag(), ...body]);
  }

  /** Undefined if it was altered, or sealed with another key. */
  unseal(name: string, sealed: Buffer): Buffer | undefined {
    try {
      const decipher = createDecipheriv("aes-256-gcm", this.#cipherKey, sealed.subarray(0, NONCE_BYTES), {
        authTagLength: TAG_BYTES,
      });
      decipher.setAAD(Buffer.from(name)).setAuthTag(sealed.subarray(NONCE_BYTES, NONCE_BYTES + TAG_BYTES));
      return Buffer.concat([decipher.update(sealed.subarray(NONCE_BYTES + TAG_BYTES)), decipher.final()]);
    } catch {
      return undefined;
    }
  }

  async put(name: string, value: Buffer | string, lifeMs: number): Promise<void> {
    await this.#redis.set(keyName("vault", name), this.seal(name, value), "PX", Math.ceil(lifeMs));
  }

  async get(name: string): Promise<Buffer | undefined> {
    const sealed = await this.#redis.getBuffer(keyName("vault", name));
    const value = sealed ? this.unseal(name, sealed) : undefined;
    if (sealed && !value) {
      throw new Refusal(
        "The stored plan cannot be decrypted: it was altered, or TFCHAT_SECRET_KEY is not the one that saved it.",
      );
    }
    return value;
  }

  async getJson<T>(name: string, schema: z.ZodType<T>): Promise<T | undefined> {
    const json = await this.get(name);
    return json && parseStored({ name, schema }, json.toString());
  }

  async remove(name: string): Promise<void> {
    await this.#redis.unlink(keyName("vault", name));
  }
}

/** The key of a bot that runs alone, made on first use. The caller holds the data folder's lock. */
export async function localSecretKey(dataDir: string): Promise<string> {
  const path = join(dataDir, "secret-key");
  const kept = existsSync(path) ? await readFile(path, "utf8") : "";
  if (kept.trim() !== "") return kept;
  const made = randomBytes(32).toString("hex");
  await mkdir(dataDir, { recursive: true, mode: 0o700 });
  await writeWhole(path, made);
  return made;
}
