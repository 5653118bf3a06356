const TEMPLATE = /[._-](example|sample|template|tmpl|tpl|dist|defaults?|schema)([._-]|$)|^(example|sample|template)\./i;
const CHART_TEMPLATE = /(^|\/)templates\/[^/]+\.ya?ml$/;
const BACKUP = /(~|\.(bak|old|orig|save))+$/i;
const CODE = /\.([cm]?[jt]sx?|py|go|rs|rb|php|java|cs|md|pub)$/i;

/** These exist to hold a key or a password. */
const KEYS =
  /(^|\/)(id_(rsa|dsa|ecdsa|ed25519)([._-][^/]*)?|[._]netrc|\.pgpass|\.git-credentials|\.htpasswd|\.vault-token|\.aws\/credentials|master\.key)$|\.(p12|pfx|ppk|kdbx)$/i;

/** These often hold one, and are also committed on purpose without any. */
const SETTINGS =
  /(^|\/)(\.env[._-][^/]*|\.envrc|\.npmrc|\.pypirc|\.dockercfg|\.s3cfg|\.my\.cnf|\.docker\/config\.json|\.kube\/config|kubeconfig|\.ssh\/[^/]+|\.?(credentials|secrets?)(\.(json|ya?ml|toml|ini))?|(client_secret|service[_-]?account)[^/]*\.json|(config|claude)\.local\.json)$|\.(env|pem|key|p8|jks|keystore|tfvars|tfstate(\.backup)?)$/i;

/** A file that no model may see. Templates, public keys and code that only has such a name are none. */
export function isCredentialFile(path: string): boolean {
  if (BACKUP.test(path)) return isCredentialFile(path.replace(BACKUP, ''));
  if (!KEYS.test(path) && !SETTINGS.test(path)) return false;
  if (CHART_TEMPLATE.test(path)) return false;
  const name = path.slice(path.lastIndexOf('/') + 1);
  return !TEMPLATE.test(name) && !CODE.test(name);
}

/** Whether this credential file is secret whatever it holds. */
export function isKeyFile(path: string): boolean {
  return KEYS.test(path);
}
