type Env = Record<string, string>;

/**
 * The variables that init adds for git. Git's settings in the environment are one numbered list, so the
 * job's credentials must follow the operator's own settings instead of replacing them.
 */
export function initGitEnv(engineEnv: Env, gitEnv: Env, o: { terragrunt: boolean }): Env {
  // Files can be committed that look like a bare repository, and git would obey their config during init.
  // Terragrunt runs the branch's code anyway, and keeps bare repositories of its own.
  const own = o.terragrunt ? [] : [["safe.bareRepository", "explicit"]];
  const settings = [...settingsIn(engineEnv), ...settingsIn(gitEnv), ...own];
  const numbered = settings.flatMap(([key = "", value = ""], index) => [
    [`GIT_CONFIG_KEY_${index}`, key] as const,
    [`GIT_CONFIG_VALUE_${index}`, value] as const,
  ]);
  return { ...gitEnv, ...Object.fromEntries(numbered), GIT_CONFIG_COUNT: String(settings.length) };
}

export function gitSecrets(gitEnv: Env): string[] {
  return Object.values(gitEnv).flatMap((value) => /^authorization: \w+ (\S+)/i.exec(value)?.[1] ?? []);
}

function settingsIn(env: Env) {
  return Array.from({ length: Number(env.GIT_CONFIG_COUNT ?? 0) }, (_, index) => [
    env[`GIT_CONFIG_KEY_${index}`],
    env[`GIT_CONFIG_VALUE_${index}`],
  ]);
}
