// Webhooks as the services send them. The benchmark uses these too.
import { createCipheriv, createHash, createHmac, randomBytes, randomUUID } from 'node:crypto';

export const SECRET = 'dummy-webhook-secret';
export const SIGNING_TOKEN = `whsec_${Buffer.from('dummy signing key, 32 bytes long').toString('base64')}`;
export const ENCRYPT_KEY = 'dummy-encrypt-key';

export interface Hook {
  path: string;
  headers: Record<string, string>;
  body: string;
}

export async function deliver(url: string, { path, headers, body }: Hook) {
  const response = await fetch(url + path, { method: 'POST', headers, body });
  const text = await response.text();
  return { code: response.status, ...(text.startsWith('{') && JSON.parse(text)) };
}

const now = () => Math.floor(Date.now() / 1000);

export function fromGithub(event: string, payload: object | string, secret = SECRET): Hook {
  const body = typeof payload === 'string' ? payload : JSON.stringify(payload);
  const signature = `sha256=${createHmac('sha256', secret).update(body).digest('hex')}`;
  const headers = { 'x-github-event': event, 'x-github-delivery': randomUUID(), 'x-hub-signature-256': signature };
  return { path: '/github', headers, body };
}

export function pullEvent(pr: number, { action = 'synchronize', sha = 'a', project = 'acme/shop' } = {}) {
  return { action, number: pr, pull_request: { number: pr, head: { sha } }, repository: { full_name: project } };
}

export const pushed = (pr: number, more = {}) => fromGithub('pull_request', pullEvent(pr, more));

export function fromGitlab(payload: object, secret = SECRET, timestamp = now()): Hook {
  const [id, body] = [randomUUID(), JSON.stringify(payload)];
  if (!secret.startsWith('whsec_')) {
    return { path: '/gitlab', headers: { 'idempotency-key': id, 'x-gitlab-token': secret }, body };
  }
  const mac = createHmac('sha256', Buffer.from(secret.slice(6), 'base64')).update(`${id}.${timestamp}.${body}`);
  const signature = `v1,b3RoZXI= v1,${mac.digest('base64')}`;
  const headers = { 'webhook-id': id, 'webhook-timestamp': `${timestamp}`, 'webhook-signature': signature };
  return { path: '/gitlab', headers, body };
}

export function mergeEvent(iid: number, attributes = {}, project = 'acme/shop') {
  const object_attributes = { iid, action: 'open', last_commit: { id: 'a' }, ...attributes };
  return { object_kind: 'merge_request', project: { path_with_namespace: project }, object_attributes };
}

export function fromFeishu(event: object, { key = ENCRYPT_KEY, timestamp = now(), signed = true } = {}): Hook {
  const iv = randomBytes(16);
  const cipher = createCipheriv('aes-256-cbc', createHash('sha256').update(key).digest(), iv);
  const encrypt = Buffer.concat([iv, cipher.update(JSON.stringify(event)), cipher.final()]).toString('base64');
  // The space shows that the bytes are checked as they came.
  const body = `{"encrypt": "${encrypt}"}`;
  const headers = {
    'x-lark-request-timestamp': `${timestamp}`,
    'x-lark-request-nonce': '42',
    'x-lark-signature': createHash('sha256').update(`${timestamp}42${key}${body}`).digest('hex'),
  };
  return { path: '/feishu', headers: signed ? headers : {}, body };
}

export function chatMessage(text: string, chat = 'oc_team', id = `om_${randomUUID()}`) {
  return {
    schema: '2.0',
    header: { event_id: randomUUID(), event_type: 'im.message.receive_v1', token: 'dummy-verification' },
    event: { message: { message_id: id, chat_id: chat, message_type: 'text', content: JSON.stringify({ text }) } },
  };
}

export const dueAt = async (url: string): Promise<number> => (await (await fetch(`${url}/health`)).json()).due;
