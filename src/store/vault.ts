import { createCipheriv, createDecipheriv, createHmac, hkdfSync, randomBytes } from "node:crypto";
import type { Redis } from "ioredis";
import type { z } from "zod";
import { compress, decompress } from "./compression.ts";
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

  /** What cannot be decrypted counts as expired, so that it costs only itself. */
  async get(name: string): Promise<Buffer | undefined> {
    const sealed = await this.#redis.getBuffer(keyName("vault", name));
    return sealed ? this.unseal(name, sealed) : undefined;
  }

  /** It is there, but was altered, or sealed with another key. */
  async isUnreadable(name: string): Promise<boolean> {
    const sealed = await this.#redis.getBuffer(keyName("vault", name));
    return sealed !== null && !this.unseal(name, sealed);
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

  async remove(name: string): Promise<void> {
    await this.#redis.unlink(keyName("vault", name));
  }
}
