// Tells the owners of quiet rules, in one mail for each address.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { unescape as decoded } from 'node:querystring';
import { createTransport } from 'nodemailer';
import * as z from 'zod';
import { groupBy } from '../../common/collections.ts';
import { readData, validate } from '../../common/data-file.ts';
import { messageOf, UsageError } from '../../common/errors.ts';
import { userFolders, writeAtomic } from '../../common/files.ts';
import { digest } from '../../common/identity.ts';
import { plural, printable } from '../../common/text.ts';
import { oneLine, shorten } from '../formats/words.ts';
import { figuresOf, type QuietRule } from './archive.ts';

const REMINDER_MS = 90 * 86_400_000;
const TIMEOUT_MS = 30_000;
const ADDRESS = /[\p{L}\d][\p{L}\d_.+'%-]*@[\p{L}\d-]+(?:\.[\p{L}\d-]+)*/gu;

export interface Mailer {
  /** Rejects with a message that holds no credential. */
  send(to: string, subject: string, text: string): Promise<void>;
}

const serverSchema = z.url({
  protocol: /^smtps?$/,
  hostname: /./,
  error: 'expected smtp://HOST:PORT or smtps://HOST:PORT, with any login in SMTP_USER and SMTP_PASSWORD',
});

/** The server that the variables name, if they name one. A login is sent only over TLS, to a verified certificate. */
export function mailerIn({ SMTP_URL, SMTP_USER, SMTP_PASSWORD, SMTP_FROM }: NodeJS.ProcessEnv): Mailer | undefined {
  if (!SMTP_URL?.trim()) return undefined;
  // Nodemailer would take options from the URL, such as one that logs the conversation.
  const url = new URL(validate(serverSchema, SMTP_URL.trim(), 'SMTP_URL'));
  const [user, pass] = [SMTP_USER?.trim() || decoded(url.username), SMTP_PASSWORD || decoded(url.password)];
  if (!user !== !pass) throw new UsageError('Set both SMTP_USER and SMTP_PASSWORD, or neither.');
  const from = oneLine(SMTP_FROM ?? '');
  if (from.match(ADDRESS)?.length !== 1) throw new UsageError('Set SMTP_FROM to the address that the mail comes from.');
  const secure = url.protocol === 'smtps:' || url.port === '465';
  const transport = createTransport({
    host: url.hostname.replace(/^\[|\]$/g, ''),
    port: Number(url.port) || (secure ? 465 : 587),
    secure,
    ...(user && { auth: { user, pass }, requireTLS: true }),
    connectionTimeout: TIMEOUT_MS,
    socketTimeout: TIMEOUT_MS,
  });
  return {
    async send(address, subject, text) {
      const headers = { 'Auto-Submitted': 'auto-generated' };
      await transport.sendMail({ from, to: { name: '', address }, subject, text, headers }).catch((error) => {
        // A server's answer to a login may quote it, in any encoding.
        if (error.code === 'EAUTH') throw new Error('the server refused the login. Check SMTP_USER and SMTP_PASSWORD.');
        const why = user && error.code === 'ETLS' ? '. A login is sent only over TLS.' : '';
        throw new Error(shorten(oneLine(messageOf(error)), 300) + why, { cause: error.code });
      });
    },
  };
}

/**
 * The addresses of an owner: those written in it, and those that `entries` give for its name or its handles.
 * An entry is `OWNER=ADDRESS`, or a bare address, which stands for every owner that has none.
 */
export function addressBook(entries: string[] = []): (owner?: string) => string[] {
  const keyOf = (owner: string): string => oneLine(owner).replace(/^@/, '').toLowerCase();
  const book = entries.flatMap((entry) => {
    const at = entry.lastIndexOf('=');
    const addresses = entry.slice(at + 1).match(ADDRESS);
    if (!addresses) throw new UsageError(`--mail-to takes OWNER=ADDRESS or ADDRESS, not "${entry}".`);
    return addresses.map((address) => ({ key: keyOf(entry.slice(0, Math.max(at, 0))), address }));
  });
  const listed = (name: string): string[] =>
    book.filter(({ key }) => key === keyOf(name)).map(({ address }) => address);
  return (owner = '') => {
    const names = [owner, ...owner.split(/[,;]/), ...(owner.match(/(?<![^\s,;])@[^\s,;]+/g) ?? [])].filter(keyOf);
    const own = [...(owner.match(ADDRESS) ?? []), ...names.flatMap(listed)];
    return [...new Set(own.length > 0 ? own : listed(''))];
  };
}

interface Occasion {
  /** The repository's folder, which tells its rules from their namesakes. */
  root: string;
  project: string;
  file: string;
  /** What was counted, in words. */
  source: string;
}

function letter(rules: QuietRule[], { project, file, source }: Occasion): [subject: string, text: string] {
  const line = (text: string): string => printable(oneLine(text));
  const section = (action: QuietRule['action'], lead: string): string[] => {
    const lines = rules.filter((rule) => rule.action === action).map((rule) => `  ${line(figuresOf(rule))}`);
    return lines.length > 0 ? [lead, lines.join('\n')] : [];
  };
  const paragraphs = [
    `Some code review rules of ${line(project)} seldom find anything. Counted: ${line(source)}.`,
    ...section('archive', 'A patch proposes to archive these. They would stay in the file, and no longer be applied:'),
    ...section('ask', 'These guard against blockers, which are rightly rare, so they stay. Are they still needed?'),
    `To keep a rule and hear no more of it, give it "archived: false" in ${line(file)}. To retire it, "archived: true".`,
  ];
  const subject = `${project}: ${plural(rules.length, 'quiet review rule')} (${rules.map(({ name }) => name).join(', ')})`;
  return [shorten(line(subject), 200), `${paragraphs.join('\n\n')}\n`];
}

const sentSchema = z.object({ schema_version: z.literal(1), sent: z.record(z.string(), z.iso.datetime()) });

export interface Delivery {
  to: string;
  rules: string[];
  /** `earlier`: it was told of these rules in the last 90 days. */
  status: 'sent' | 'earlier' | 'failed';
  error?: string;
}

/** Each mail is recorded in the state folder as soon as it is taken, so that a later run sends only what is missing. */
export async function mailOwners(
  mailer: Mailer,
  rules: (QuietRule & { to: string[] })[],
  occasion: Occasion,
): Promise<Delivery[]> {
  const path = join(userFolders().state, 'mailed.json');
  const stored = existsSync(path) ? (await readData(sentSchema, path)).sent : {};
  const sent = Object.fromEntries(Object.entries(stored).filter(([, at]) => Date.now() - Date.parse(at) < REMINDER_MS));
  const notices = rules.flatMap((rule) =>
    rule.to.map((to) => ({ rule, to, key: digest([occasion.root, rule.name, rule.action, to.toLowerCase()], 24) })),
  );
  const deliveries: Delivery[] = [];
  let fault: string | undefined;
  for (const all of groupBy(notices, ({ to }) => to.toLowerCase()).values()) {
    const due = all.filter(({ key }) => !sent[key]);
    const about = { to: all[0]?.to as string, rules: (due.length > 0 ? due : all).map(({ rule }) => rule.name) };
    if (due.length === 0) {
      deliveries.push({ ...about, status: 'earlier' });
      continue;
    }
    const content = letter(
      due.map(({ rule }) => rule),
      occasion,
    );
    const error =
      fault ??
      (await mailer.send(about.to, ...content).catch((refusal: Error) => {
        // Any other failure would only recur, and repeating a bad login can lock the account.
        if (!['EENVELOPE', 'EMESSAGE'].includes(String(refusal.cause))) fault = refusal.message;
        return refusal.message;
      }));
    deliveries.push(error ? { ...about, status: 'failed', error } : { ...about, status: 'sent' });
    if (error) continue;
    for (const { key } of due) sent[key] = new Date().toISOString();
    await writeAtomic(path, `${JSON.stringify({ schema_version: 1, sent })}\n`);
  }
  return deliveries;
}
