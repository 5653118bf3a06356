// A Feishu app's bot, which answers `/review pr-1234` with that request's latest result.
import { createDecipheriv } from 'node:crypto';
import * as z from 'zod';
import { validate } from '../../common/data-file.ts';
import { UsageError } from '../../common/errors.ts';
import { redact } from '../../common/http.ts';
import { digest } from '../../common/identity.ts';
import { baseUrlSchema } from '../../models/settings.ts';
import { expected, request, type Service } from '../post/request.ts';
import type { ForgeName, Io } from './forges.ts';
import { isRecent, isSame, type Received, sha256 } from './webhooks.ts';

export interface Project {
  forge: ForgeName;
  project: string;
}

export interface FeishuApp {
  encryptKey: string;
  verificationToken?: string;
  id: string;
  secret: string;
  apiUrl: string;
  /** The chats that may ask, and about what. All who are in a chat read the answer, so no single person is named. */
  chats: { chat: string; projects: Project[] }[];
}

export const questionSchema = z.object({ message: z.string(), chat: z.string(), words: z.string() });
export type Question = z.infer<typeof questionSchema>;

/** Feishu's last retry comes after seven hours. Within this time, a replay is known by its message id. */
const SIGNATURE_SECONDS = 8 * 3600;
const IV_BYTES = 16;
const LONGEST_QUESTION = 500;

/** The projects that `name` is the path of, or else the end of the path of. `github:` or `gitlab:` may come first. */
function projectsNamed(name: string, projects: Project[]): Project[] {
  const typed = name.toLowerCase();
  const exact = projects.filter((one) => [one.project, labelOf(one)].some((own) => own.toLowerCase() === typed));
  return exact.length > 0 ? exact : projects.filter(({ project }) => project.toLowerCase().endsWith(`/${typed}`));
}

export const labelOf = ({ forge, project }: Project): string => `${forge}:${project}`;

/** Undefined without an Encrypt Key, since Feishu signs nothing then. Each of `chats` is ID or ID=PROJECT. */
export function feishuApp(chats: string[], projects: Project[], variables: NodeJS.ProcessEnv): FeishuApp | undefined {
  const [encryptKey, verificationToken, id, secret, apiUrl] = [
    'ENCRYPT_KEY',
    'VERIFICATION_TOKEN',
    'APP_ID',
    'APP_SECRET',
    'API_URL',
  ].map((name) => variables[`FEISHU_${name}`]?.trim());
  if (!encryptKey) {
    if (chats.length > 0) throw new UsageError("--chat needs FEISHU_ENCRYPT_KEY, the Encrypt Key of the app's events.");
    return undefined;
  }
  if (!id || !secret) throw new UsageError('Set FEISHU_APP_ID and FEISHU_APP_SECRET, so that the bot can answer.');
  return {
    ...{ encryptKey, verificationToken, id, secret },
    apiUrl: validate(baseUrlSchema, apiUrl || 'https://open.feishu.cn', 'FEISHU_API_URL').replace(
      /(\/open-apis)?\/*$/,
      '',
    ),
    chats: chats.map((text) => {
      const [chat = '', name] = text.split('=');
      const allowed = name === undefined ? projects : projectsNamed(name, projects);
      if (name === undefined || allowed.length === 1) return { chat, projects: allowed };
      throw new UsageError(`--chat ${text}: give exactly one of ${projects.map(labelOf).join(', ')}.`);
    }),
  };
}

const eventSchema = z.object({
  type: z.string().optional(),
  challenge: z.string().optional(),
  token: z.string().optional(),
  header: z.object({ event_type: z.string(), token: z.string().optional() }).optional(),
  event: z.unknown().optional(),
});

const messageSchema = z.object({
  message: z.object({ message_id: z.string().regex(/^[\w-]+$/), chat_id: z.string(), content: z.string() }),
});

function decrypt(text: string, encryptKey: string): string {
  const bytes = Buffer.from(text, 'base64');
  const cipher = createDecipheriv('aes-256-cbc', sha256(encryptKey), bytes.subarray(0, IV_BYTES));
  return Buffer.concat([cipher.update(bytes.subarray(IV_BYTES)), cipher.final()]).toString();
}

/**
 * Undefined unless the event is genuine, whatever is wrong with it: to tell bad padding from bad JSON would let a
 * stranger decrypt one.
 */
export function readEvent(
  { header, body }: Received,
  { encryptKey, verificationToken }: FeishuApp,
): { challenge?: string; question?: Question } | undefined {
  const timestamp = header('x-lark-request-timestamp') ?? '';
  const signed = Buffer.concat([Buffer.from(timestamp + header('x-lark-request-nonce') + encryptKey), body]);
  const isSigned =
    isSame(header('x-lark-signature'), sha256(signed).toString('hex')) && isRecent(timestamp, SIGNATURE_SECONDS);
  try {
    const outer = JSON.parse(body.toString());
    const event = eventSchema.parse(outer.encrypt ? JSON.parse(decrypt(outer.encrypt, encryptKey)) : outer);
    if (verificationToken && !isSame(event.header?.token ?? event.token, verificationToken)) return undefined;
    // A challenge comes unsigned. That it is encrypted, or holds the token, shows whose it is.
    if (event.type === 'url_verification' && (outer.encrypt || verificationToken))
      return { challenge: event.challenge };
    if (!isSigned) return undefined;
    if (event.header?.event_type !== 'im.message.receive_v1') return {};
    const { message_id: message, chat_id: chat, content } = messageSchema.parse(event.event).message;
    // In a group the bot is mentioned, which stands in the text as @_user_1.
    const text = String(JSON.parse(content).text ?? '')
      .slice(0, LONGEST_QUESTION)
      .replace(/@_user_\d+/g, ' ');
    const words = /^\/review(\s.*|)$/is.exec(text.trim())?.[1];
    return words === undefined ? {} : { question: { message, chat, words: words.trim() } };
  } catch {
    return undefined;
  }
}

/** The request that is asked about, or else the answer. That never names a project which the chat may not see. */
export function subjectOf({ chat, words }: Question, { chats }: FeishuApp): (Project & { pr: number }) | string {
  const projects = [...new Set(chats.flatMap((one) => (one.chat === chat ? one.projects : [])))];
  if (projects.length === 0)
    return `This chat may not read reviews. To allow it, start review serve with --chat ${chat}`;
  const [, before, number, after] =
    /^(?:([\w.:/-]+)(?:\s+|(?=[#!])))??(?:[pm]r[-\s]?|[#!])?([1-9]\d{0,8})(?:\s+([\w.:/-]+))?$/i.exec(words) ?? [];
  const name = before ?? after;
  const [only, other] = name ? projectsNamed(name, projects) : projects;
  if (number && only && !other) return { ...only, pr: Number(number) };
  if (projects.length === 1) return `Ask with /review pr-1234 for a request of ${projects[0]?.project}.`;
  const names = projects.map((one) => (projectsNamed(one.project, projects).length > 1 ? labelOf(one) : one.project));
  return `Ask with /review REPOSITORY pr-${number ?? 1234}, where REPOSITORY is one of: ${names.slice(0, 100).join(', ')}`;
}

const answerSchema = z.object({
  code: z.int(),
  msg: z.string().optional(),
  tenant_access_token: z.string().optional(),
});

/** Feishu sends one reply for each `uuid` within an hour, which is longer than we go on retrying. */
export async function reply({ message }: Question, text: string, app: FeishuApp, io: Io): Promise<void> {
  async function post(path: string, payload: object, token?: string): Promise<z.infer<typeof answerSchema>> {
    const headers: Service['headers'] = token ? { authorization: `Bearer ${token}` } : {};
    const service = { ...io, name: 'Feishu', headers, secrets: [app.secret, token] };
    const { data } = await request(service, 'POST', `${app.apiUrl}/open-apis/${path}`, payload);
    const answer = expected(service, answerSchema, data, path);
    if (answer.code === 0) return answer;
    throw new Error(redact(`Feishu refused with code ${answer.code}: ${answer.msg}`, ...service.secrets));
  }
  const login = await post('auth/v3/tenant_access_token/internal', { app_id: app.id, app_secret: app.secret });
  const payload = { msg_type: 'text', content: JSON.stringify({ text }), uuid: digest(message, 32) };
  await post(`im/v1/messages/${message}/reply`, payload, login.tenant_access_token);
}
