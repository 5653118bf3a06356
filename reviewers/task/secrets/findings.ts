import type { Finding } from '../../finding.ts';
import type { MaskedFile } from '../masked.ts';
import type { ReviewTask } from '../task.ts';
import { isKeyFile } from './credentials.ts';
import type { Span } from './span.ts';

type Language = ReviewTask['language'];

const SUBJECTS = {
  token: { en: 'An access token or API key is written in this file.', zh: '此文件中写入了访问令牌或 API 密钥。' },
  'private key': { en: 'A private key is written in this file.', zh: '此文件中写入了私钥。' },
  password: { en: 'A password or key seems to be written in this file.', zh: '此文件中疑似写入了密码或密钥。' },
  file: { en: 'This file holds credentials.', zh: '此文件包含凭据。' },
};

const ADVICE = {
  en: ' Anyone who can read the repository or its history can use it. Take it out of version control, load it from the environment or a secret store, and replace it if it has been pushed.',
  zh: '任何能读取仓库或其历史的人都可以使用它。请将其移出版本控制，改为从环境变量或密钥管理服务读取；如果已经推送，请更换该凭据。',
};

/** Here a value with no issuer's format is nearly always made up. */
const MADE_UP =
  /(^|\/)(tests?|__tests__|spec|testdata|fixtures?|mocks?|examples?|samples?|docs?)\/|[._-](test|spec|example|sample)\b|(^|\/)test_|Tests?\.\w+$|\.mdx?$/;

const MAX_PER_FILE = 10;

function finding(
  path: string,
  subject: keyof typeof SUBJECTS,
  language: Language,
): Omit<Finding, 'start_line' | 'end_line' | 'existing_code'> {
  const content = SUBJECTS[subject][language] + ADVICE[language];
  return { path, side: 'right', severity: 'high', category: 'security', content, rule: 'secrets' };
}

interface Place extends Pick<Span, 'kind'> {
  first: number;
  last: number;
}

/** Where the secrets are that the old side does not have. The lines of a private key are one place. */
function newPlaces(after: MaskedFile, before: MaskedFile | undefined, counts: (span: Span) => boolean): Place[] {
  const known = new Set(before?.secrets.map(({ value }) => value));
  const places: Place[] = [];
  for (const secret of after.secrets.filter((secret) => counts(secret) && !known.has(secret.value))) {
    const { kind, line } = secret;
    const last = places.at(-1);
    if (last && (last.last === line || (kind === 'private key' && last.kind === kind && last.last === line - 1)))
      last.last = line;
    else places.push({ kind, first: line, last: line });
  }
  return places;
}

/** Findings for the secrets that a reviewed file gains. They quote the masked lines. */
export function secretFindings(
  path: string,
  after: MaskedFile,
  before: MaskedFile | undefined,
  language: Language,
): Finding[] {
  const counts = ({ sure, kind }: Span): boolean => sure && (kind !== 'password' || !MADE_UP.test(path));
  return newPlaces(after, before, counts)
    .slice(0, MAX_PER_FILE)
    .map(({ kind, first, last }) => ({
      ...finding(path, kind, language),
      start_line: first,
      end_line: last,
      existing_code: after.lines.slice(first - 1, last).join('\n'),
    }));
}

/** One finding for a credential file that is new or gains a secret. It quotes nothing, as any line may be secret. */
export function credentialFindings(
  path: string,
  after: MaskedFile,
  before: MaskedFile | undefined,
  language: Language,
): Finding[] {
  const known = new Set(before?.lines);
  const gained = isKeyFile(path) ? after.lines.findIndex((line) => /^\s*[^\s#]/.test(line) && !known.has(line)) + 1 : 0;
  const line = newPlaces(after, before, () => true)[0]?.first ?? gained;
  return line ? [{ ...finding(path, 'file', language), start_line: line, end_line: line, existing_code: '' }] : [];
}
