import { scratch } from '../../support/cli.ts';
import { writeFiles } from '../../support/repository.ts';
import { finding, resultOf } from '../post/support.ts';

export const under = (rule: string, line: number, more = {}) => finding('a.go', line, { rule, ...more });

/** The result of a push to a pull request, in which these rules applied. */
export function push(number: number, rules: string[], comments = [], more = {}) {
  return resultOf(comments, {
    session_id: '20260101-000000-0000000',
    pull_request: { api_url: 'https://git.invalid/api', project: 'acme/shop', number },
    rules: rules.map((name) => ({ name })),
    ...more,
  });
}

/** Each result in a folder of its own, as CI artifacts unpack. */
export function saved(results: object[]) {
  const folder = scratch();
  writeFiles(folder, Object.fromEntries(results.map((result, at) => [`${at}/result.json`, JSON.stringify(result)])));
  return folder;
}

export const silent = (count: number, rules: string[]) => Array.from({ length: count }, (_, at) => push(at + 1, rules));
