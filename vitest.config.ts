import { delimiter, resolve } from "node:path";
import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    dir: "test",
    include: ["**/*.test.ts"],
    globalSetup: "test/support/build.ts",
    testTimeout: 120_000,
    hookTimeout: 120_000,
    env: {
      PATH: [resolve(".tools/env/bin"), process.env.PATH].join(delimiter),
      CHECKPOINT_DISABLE: "1",
      AWS_EC2_METADATA_DISABLED: "true",
    },
  },
});
