import { expect, test } from 'vitest';
import { UsageError } from '../../../common/errors.ts';
import { resolveEndpoint, settingsOf } from '../../../reviewers/claude/connection.ts';

const deepseek = { base_url: 'https://api.deepseek.com/v1', model: 'flash', api_key: 'reviewer-key' };
const local = { base_url: 'http://127.0.0.1:1/v1', model: 'local', api_key: 'reviewer-key' };
const gateway = { base_url: 'https://gateway.invalid', model: 'own', api_key: 'claude-key' };
const prices = { input_price: 1, output_price: 2 };

function endpoint({ spec = {}, ...environment }) {
  const { own, role } = settingsOf({ type: 'claude', ...spec }, { variables: {}, ...environment });
  return resolveEndpoint(own, role);
}

test.each([
  [{ reviewer: deepseek }, 'https://api.deepseek.com/anthropic flash reviewer-key'],
  [
    { reviewer: deepseek, claude: { base_url: 'https://api.deepseek.com' } },
    'https://api.deepseek.com/anthropic flash reviewer-key',
  ],
  [{ reviewer: { ...local, protocol: 'anthropic' } }, 'http://127.0.0.1:1 local reviewer-key'],
  [{ reviewer: local, claude: { base_url: 'http://127.0.0.1:1/a' } }, 'http://127.0.0.1:1/a local reviewer-key'],
  [{ reviewer: { base_url: 'http://localhost:11434/v1', model: 'm' } }, 'http://localhost:11434 m none'],
  [{ reviewer: local, claude: gateway }, 'https://gateway.invalid own claude-key'],
  [{ claude: gateway, spec: { model: 'other' } }, 'https://gateway.invalid other claude-key'],
  [
    { claude: gateway, spec: { model: 'deepseek/pro' }, variables: { DEEPSEEK_API_KEY: 'preset-key' } },
    'https://api.deepseek.com/anthropic pro preset-key',
  ],
])('resolves %j', (settings, expected) => {
  const { base_url, model, api_key } = endpoint(settings);
  expect(`${base_url} ${model} ${api_key}`).toBe(expected);
});

test.each([
  [{}, 'none is set'],
  [{ reviewer: local }, 'none is known on http://127.0.0.1:1'],
  [{ reviewer: local, claude: { base_url: 'http://127.0.0.1:2' } }, 'needs a key for http://127.0.0.1:2'],
  [{ claude: gateway, spec: { base_url: 'https://other.invalid' } }, 'needs a key for https://other.invalid'],
  [{ reviewer: deepseek, claude: { api_key: 'sk-ant-made-up' } }, 'an Anthropic key but no address'],
  [{ claude: { ...gateway, model: undefined } }, 'needs a model'],
])('refuses %j', (settings, message) => {
  expect(() => endpoint(settings)).toThrow(UsageError);
  expect(() => endpoint(settings)).toThrow(message);
});

test("the reviewer's prices hold only for the reviewer's model", () => {
  const reviewer = { ...deepseek, ...prices };
  expect(endpoint({ reviewer })).toMatchObject(prices);
  expect(endpoint({ reviewer, claude: { model: 'pro' } })).not.toHaveProperty('input_price');
});
