import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { vi } from "vitest";

const MOUNT = 'mount -t tmpfs -o "size=$1" tfchat "$2" && echo mounted && read -r never';

/** A real file system of a few megabytes, in a mount namespace of the test's own. */
export class SmallDisk {
  /** Where it is for a process that was started through `enter`. */
  readonly dir = mkdtempSync(join(tmpdir(), "tfchat-disk-"));
  readonly #holder;

  private constructor(megabytes: number) {
    const args = ["-Urm", "sh", "-c", MOUNT, "sh", `${megabytes}m`, this.dir];
    this.#holder = spawn("unshare", args, { stdio: ["pipe", "pipe", "inherit"] });
  }

  static async mount(megabytes: number) {
    const disk = new SmallDisk(megabytes);
    const [said] = await Promise.race([once(disk.#holder.stdout, "data"), once(disk.#holder, "exit")]);
    assert.match(String(said), /mounted/);
    return disk;
  }

  get enter() {
    return ["nsenter", "-t", String(this.#holder.pid), "-U", "-m", "--preserve-credentials", "--wd=."];
  }

  /** The test's own way to a path on it. */
  seen(path: string) {
    return `/proc/${this.#holder.pid}/root${path}`;
  }

  fill() {
    const more = Buffer.alloc(1 << 20);
    assert.throws(() => {
      for (;;) appendFileSync(this.seen(join(this.dir, "filler")), more);
    }, /ENOSPC/);
  }

  /** Fills it, and resolves when the apply in `dataDir` has given back what it kept for the engine. */
  async fillDuringApply(dataDir: string) {
    this.fill();
    const files = () => readdirSync(this.seen(join(dataDir, "applies")), { recursive: true }).join();
    await vi.waitUntil(() => !files().includes("spare-during"), 20_000);
  }

  clear() {
    rmSync(this.seen(join(this.dir, "filler")), { force: true });
  }

  async [Symbol.asyncDispose]() {
    this.#holder.stdin.end();
    await once(this.#holder, "exit");
    rmSync(this.dir, { recursive: true });
  }
}
