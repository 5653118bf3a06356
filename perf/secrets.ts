// The forms in test/change/secret-forms*.txt have made-up values, and one passes only if exactly its secrets are
// masked. A model wrote the first table before it saw any rule, and a random third was held out until the rules were
// done. The harder table was written with the rules in view. All forms now pass as tests, so the manual gives their
// first results.
// On repositories, a model reads each masked place. A false alarm is code, a name, a label, a placeholder, or a plain
// dummy or password hash in a test. The rules were tuned on gofr, Checkmate and waveterm, and then tried on browser-
// use, laravel and spring-ai-alibaba.

import { gitFetch } from '../change/git/fetch.ts';
import { isBinary, isTooLarge, objectReader } from '../change/git/objects.ts';
import { maskFile } from '../change/masked.ts';
import { secretFindings } from '../change/secrets/findings.ts';
import { findSecrets, maskSpans } from '../change/secrets.ts';
import { localPath } from '../dataset/location.ts';
import { repositoryUrl } from '../pipeline/repositories/origin.ts';
import { secretForms } from '../test/change/made-up-secrets.ts';
import { inScratch, printTable } from './measure.ts';
import { git } from './pull-requests.ts';

const COMMITS = {
  'gofr-dev/gofr': '59010215a383b651fd80674e1c7b5f32f4b56a11',
  'bluewave-labs/Checkmate': '80ea09b8643ad6eb5e0eb05121fa74f3ed57f38f',
  'wavetermdev/waveterm': 'a4447c1563b2df285ab89e76c82f91e1a1a49c1e',
  'browser-use/browser-use': '85ddbfedf609166b2d2c76c3d80506649fee82a9',
  'laravel/framework': 'bd71b45fbb7e672957bf6ff61baddefe15fbca6a',
  'alibaba/spring-ai-alibaba': '9aee0f1a86f59fcf284628a922d68ef71a4e2c85',
};

/** Text on which a pattern could backtrack. Each is repeated, with no line break unless it has one. */
const HOSTILE = ['password=', 'password="', 'password: [', '"token", ', '://a:', 'curl ', 'sk-', 'eyJ', 'a', ' '];

async function errorsOn(name: string, forms: ReturnType<typeof secretForms>): Promise<string[]> {
  const wrong: typeof forms = [];
  for (const form of forms) {
    if (maskSpans(form.text, await findSecrets(form.text, form.path)) !== form.masked) wrong.push(form);
  }
  const count = (some: typeof forms, isSecret: boolean): number =>
    some.filter(({ text, masked }) => (text !== masked) === isSecret).length;
  return [name, ...[true, false].map((isSecret) => `${count(wrong, isSecret)} of ${count(forms, isSecret)}`)];
}

/** Masks every text file of a commit. Each masked line goes to stderr, as only a reader can tell a false alarm. */
async function maskedIn(repo: string, commit: string, folder: string): Promise<(string | number)[]> {
  const entries = (await git(folder, 'ls-tree', '-rz', commit)).matchAll(/(?<=^|\0)100\d+ blob (\w+)\t([^\0]+)/g);
  const objects = objectReader({ cwd: folder });
  const total = { bytes: 0, ms: 0, files: 0, lines: 0, findings: 0 };
  for (const [, id = '', path = ''] of entries) {
    const object = await objects.read(id);
    if (!object) console.log(`${repo} lacks ${path}.\n`);
    if (!object || isTooLarge(object) || isBinary(object.bytes)) continue;
    const { bytes } = object;
    const started = performance.now();
    const file = await maskFile(bytes, path);
    total.ms += performance.now() - started;
    total.bytes += bytes.length;
    const lines = new Set(file.secrets.map(({ line }) => line));
    for (const line of lines) console.error(`${repo} ${path}:${line} ${file.lines[line - 1]?.trim().slice(0, 200)}`);
    total.files += Math.sign(lines.size);
    total.lines += lines.size;
    total.findings += secretFindings(path, file, undefined, 'en').length;
  }
  await objects.close();
  const { bytes, files, lines, findings, ms } = total;
  return [repo, `${(bytes / 1e6).toFixed(1)} MB`, files, lines, findings, `${Math.round(ms)} ms`];
}

async function slowestOn(characters: number): Promise<(string | number)[]> {
  let [slowest, ms] = ['', 0];
  for (const unit of HOSTILE) {
    const started = performance.now();
    await findSecrets(unit.repeat(characters / unit.length), 'a.rb');
    const took = performance.now() - started;
    if (took > ms) [slowest, ms] = [unit, took];
  }
  return [characters, `\`${slowest}\``, `${Math.round(ms)} ms`];
}

/** Both errors of masking, and its speed. */
export async function secrets(repoUrl: string): Promise<void> {
  const forms = secretForms();
  const [tuned, heldOut] = [forms.filter((form) => !form.isHeldOut), forms.filter((form) => form.isHeldOut)];
  printTable(
    ['Forms', 'Secrets missed', 'Others masked'],
    [
      await errorsOn('Tuned on', tuned),
      await errorsOn('Held out at first', heldOut),
      await errorsOn('Harder', secretForms('secret-forms-later.txt')),
    ],
  );
  const rows = [];
  for (const [repo, commit] of Object.entries(COMMITS)) {
    const row = await inScratch(async (folder) => {
      const url = repositoryUrl(repoUrl, repo);
      const local = localPath(url);
      if (local) return maskedIn(repo, commit, local);
      await git(folder, 'init', '-q', '--bare');
      await gitFetch(folder, { url, commits: [commit], flags: ['--depth=1'] });
      return maskedIn(repo, commit, folder);
    });
    rows.push(row);
  }
  printTable(['Repository', 'Text', 'Files masked', 'Lines masked', 'Findings if all were new', 'Time'], rows);
  printTable(['Characters on one line', 'Slowest text', 'Time'], [await slowestOn(1e5), await slowestOn(1e6)]);
}
