import { existsSync, readFileSync, statSync } from "node:fs";
import { delimiter, dirname, isAbsolute, join, resolve } from "node:path";
import { isWithin } from "./mount-table.ts";

type Env = Record<string, string>;

const words = (text: string) => text.trim().split(/\s+/);

const GOOGLE_KEY_FILES = words(`
  GOOGLE_APPLICATION_CREDENTIALS GOOGLE_CREDENTIALS GOOGLE_BACKEND_CREDENTIALS GOOGLE_CLOUD_KEYFILE_JSON
  GCLOUD_KEYFILE_JSON CLOUDSDK_AUTH_CREDENTIAL_FILE_OVERRIDE`);
const TOKEN_FILES = words(`
  AWS_WEB_IDENTITY_TOKEN_FILE AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE AZURE_FEDERATED_TOKEN_FILE
  ARM_OIDC_TOKEN_FILE_PATH CLOUDSDK_AUTH_ACCESS_TOKEN_FILE`);
const OTHER_FILES = words(`
  ARM_CLIENT_CERTIFICATE_PATH ARM_CLIENT_ID_FILE_PATH ARM_CLIENT_SECRET_FILE_PATH AZURE_CLIENT_CERTIFICATE_PATH
  SSL_CERT_FILE AWS_CA_BUNDLE CURL_CA_BUNDLE REQUESTS_CA_BUNDLE NODE_EXTRA_CA_CERTS GIT_SSL_CAINFO GIT_SSL_CAPATH
  CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE VAULT_CACERT VAULT_CAPATH VAULT_CLIENT_CERT VAULT_CLIENT_KEY
  SSH_AUTH_SOCK GIT_SSH GIT_ASKPASS GIT_CONFIG_GLOBAL NETRC SOPS_AGE_KEY_FILE TFLINT_PLUGIN_DIR TFLINT_CONFIG_FILE`);
const AZURE_OWN_CREDENTIALS = words(`
  ARM_CLIENT_SECRET ARM_CLIENT_SECRET_FILE_PATH ARM_CLIENT_CERTIFICATE ARM_CLIENT_CERTIFICATE_PATH
  ARM_USE_OIDC ARM_USE_MSI ARM_USE_AKS_WORKLOAD_IDENTITY`);

/** `az` and `gcloud` write logs beside their logins, so they get single files in a scratch folder. */
const AZURE_LOGIN = words(`
  azureProfile.json msal_token_cache.json service_principal_entries.json config clouds.config cliextensions`);
const GCLOUD_LOGIN = words(`
  application_default_credentials.json active_config configurations credentials.db legacy_credentials`);

/** Paths that one settings file may name in turn. */
const AWS_TOKEN_FILE = /^\s*web_identity_token_file\s*=\s*"?(\/[^"\n]*[^\s"])/gm;
const AWS_CA_BUNDLE = /^\s*ca_bundle\s*=\s*"?(\/[^"\n]*[^\s"])/gm;
const AWS_HELPER = /^\s*credential_process\s*=\s*"?((?<=")\/[^"]+|\/\S+)/gm;
const IN_GOOGLE_KEY = /"file"\s*:\s*"(\/[^"]+)"/g;
const IN_KUBECONFIG =
  /\b(?:certificate-authority|client-certificate|client-key|tokenFile)"?: *["']?([^"'\n]*[^\s"'])/g;
const IN_CLI_CONFIG = /(?:\bpath"?|"[\w.-]+(?:\/[\w-]+){1,2}")\s*[=:]\s*"(\/[^"]*)"/g;
const IN_SSH_COMMAND = /(?<=^|[\s=]|-[iF])(?:"(~?\/[^"]+)"|'(~?\/[^']+)'|(~?\/[^\s"']+))/g;

/** A secret in a settings file, whether that is INI, JSON, YAML or HCL. */
const SECRET_SETTING =
  /(?<![\w-])(?:aws_(?:access_key_id|secret_access_key|session_token|security_token)|private_key|client[_-]secret|client-key-data|password|(?:(?:access|refresh|id)[_-])?token)["']?[ \t]*[=:][ \t]*(?:"([^"\n]+)"|'([^'\n]+)'|([^\s"',{}]+))/gi;

export interface CredentialPaths {
  readable: string[];
  scratch: string[];
  /** Those with secrets among other settings. */
  settings: string[];
  /** Those that are one secret. */
  keys: string[];
}

/**
 * The files that an environment names or implies. `untrusted` are folders that the job can write to:
 * a settings file in one of them names nothing, or a branch could choose what is mounted.
 */
export function credentialPaths(env: Env, home: string, untrusted: string[]): CredentialPaths {
  const isSet = (...names: string[]) => names.some((name) => env[name] && env[name] !== "false");
  const absolute = (paths: (string | undefined)[]) =>
    paths.map((path) => expandHome(path ?? "", home)).filter((path) => isAbsolute(path));
  const named = (...names: string[]) => absolute(names.map((name) => env[name]));
  const listed = (...names: string[]) => absolute(names.flatMap((name) => env[name]?.split(delimiter)));
  const inHome = (...paths: string[]) => paths.map((path) => join(home, path));
  const namedIn = (files: string[], pattern: RegExp) =>
    files
      .filter((file) => !untrusted.some((folder) => isWithin(resolve(file), resolve(folder))))
      .flatMap((file) =>
        [...settingsIn(file).matchAll(pattern)].map(([, path]) => resolve(dirname(file), path!)),
      );

  const usesProfile = isSet("AWS_PROFILE", "AWS_DEFAULT_PROFILE", "AWS_SDK_LOAD_CONFIG");
  const awsFile = (name: string, usual: string) =>
    isSet(name) ? named(name) : usesProfile ? inHome(usual) : [];
  const awsFiles = [
    ...awsFile("AWS_CONFIG_FILE", ".aws/config"),
    ...awsFile("AWS_SHARED_CREDENTIALS_FILE", ".aws/credentials"),
  ];
  // A root that is given its own file must not see the usual one.
  const awsFolder = isSet("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE") ? ".aws/sso" : ".aws";

  const mentions = (prefix: RegExp) => Object.keys(env).some((name) => prefix.test(name) && isSet(name));
  const login = (variable: string, usual: string, implied: boolean) =>
    isSet(variable) ? named(variable) : implied ? inHome(usual) : [];
  const gcloud = login(
    "CLOUDSDK_CONFIG",
    ".config/gcloud",
    mentions(/^(GOOGLE|GCLOUD|CLOUDSDK)_/) && !isSet(...GOOGLE_KEY_FILES, "GOOGLE_OAUTH_ACCESS_TOKEN"),
  );
  const azure = login(
    "AZURE_CONFIG_DIR",
    ".azure",
    isSet("ARM_USE_CLI") || (mentions(/^ARM_/) && !isSet(...AZURE_OWN_CREDENTIALS)),
  );
  const gcloudFiles = gcloud.flatMap((folder) => GCLOUD_LOGIN.map((name) => join(folder, name)));
  const googleKeys = [...named(...GOOGLE_KEY_FILES), ...gcloudFiles.slice(0, 1)];

  const kubeconfigs = listed("KUBECONFIG", "KUBE_CONFIG_PATH", "KUBE_CONFIG_PATHS");
  const cliConfigs = isSet("TF_CLI_CONFIG_FILE")
    ? named("TF_CLI_CONFIG_FILE")
    : inHome(".terraformrc", ".tofurc", ".config/opentofu/tofurc", ".terraform.d/credentials.tfrc.json");
  const tokens = [
    ...named(...TOKEN_FILES),
    ...namedIn(awsFiles, AWS_TOKEN_FILE),
    ...namedIn(googleKeys, IN_GOOGLE_KEY),
    ...GOOGLE_KEY_FILES.flatMap((name) =>
      [...(env[name] ?? "").matchAll(IN_GOOGLE_KEY)].map(([, path]) => path!),
    ),
  ];
  const sshFiles = [...(env.GIT_SSH_COMMAND ?? "").matchAll(IN_SSH_COMMAND)].map((found) =>
    found.slice(1).join(""),
  );

  const readable = [
    ...awsFiles,
    ...namedIn(awsFiles, AWS_CA_BUNDLE).map(followingRotation),
    ...namedIn(awsFiles, AWS_HELPER),
    ...(usesProfile ? inHome(awsFolder) : []),
    ...googleKeys,
    ...gcloudFiles,
    ...azure.flatMap((folder) => AZURE_LOGIN.map((name) => join(folder, name))),
    ...tokens.map(followingRotation),
    ...kubeconfigs,
    ...namedIn(kubeconfigs, IN_KUBECONFIG),
    ...cliConfigs,
    ...namedIn(cliConfigs, IN_CLI_CONFIG),
    ...inHome(
      ".terraform.d/plugins",
      ".local/share/terraform/plugins",
      ".tflint.d/plugins",
      ".ssh/known_hosts",
    ),
    ...named(...OTHER_FILES),
    ...listed("SSL_CERT_DIR"),
    ...absolute(sshFiles),
  ];
  return {
    readable,
    scratch: [...gcloud, ...azure],
    settings: [...awsFiles, ...googleKeys, ...kubeconfigs, ...cliConfigs],
    keys: [...tokens, ...named("ARM_CLIENT_SECRET_FILE_PATH")],
  };
}

/** The secrets in the credential files that an environment names or implies, as they are now. */
export function credentialSecrets(env: Env, home: string): string[] {
  const { settings, keys } = credentialPaths(env, home, []);
  const values = settings.flatMap((file) => [...settingsIn(file).matchAll(SECRET_SETTING)]);
  return [
    ...values.map((found) => found.slice(1).join("").replaceAll("\\n", "\n")),
    ...keys.map((file) => settingsIn(file).trim()),
  ];
}

export function expandHome(path: string, home: string): string {
  return path.startsWith("~/") ? join(home, path.slice(2)) : path;
}

/** Kubernetes renews a token by swapping the `..data` link beside it, which a mount of the one file would miss. */
function followingRotation(token: string): string {
  return existsSync(join(dirname(token), "..data")) ? dirname(token) : token;
}

/** Without comment lines. A file that cannot be read is the engine's to report. */
function settingsIn(file: string): string {
  try {
    if (!statSync(file, { throwIfNoEntry: false })?.isFile()) return "";
    return readFileSync(file, "utf8").replaceAll(/^\s*(#|;|\/\/).*/gm, "");
  } catch {
    return "";
  }
}
