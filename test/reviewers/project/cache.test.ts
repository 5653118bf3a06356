import { expect, test } from 'vitest';
import { call } from '../../support/model-server.ts';
import { BEFORE, done, finding, manyFiles, report, setUp, shownFiles } from './support.ts';

const reportEach = (request) =>
  report(...shownFiles(request).map((path) => finding(`value_${path.match(/\d+/)}`, { path })));
const groups = [
  ['f0.py', 'f1.py'],
  ['f2.py', 'f3.py'],
];
const grouping = () => call('submit_groups', { groups });

test('an unchanged rerun makes no call, and one more commit costs only its group', async () => {
  const { run, repo, server, seen } = await setUp({ review: reportEach, grouping }, [BEFORE, manyFiles(4)]);
  const range = ['--from', repo.git('rev-parse', 'HEAD~1').trim(), '--to', 'HEAD'];
  const first = await run(range);
  server.requests.length = 0;
  const second = await run(range);
  expect(server.requests).toHaveLength(0);
  expect(second.json).toMatchObject({ comments: first.json.comments, usage: { requests: 0 } });
  expect(second.json.summary).toContain('4 files came from the cache');

  repo.commit({ 'f3.py': 'value_3 = 33\n' }, 'Another commit');
  expect((await run(range)).json.comments).toHaveLength(4);
  expect(new Set(seen('review').flatMap(shownFiles))).toEqual(new Set(groups[1]));
});

test.each([
  [['--no-cache']],
  [['--language', 'zh']],
  [['--background', 'A ticket']],
  [['--effort', 'low']],
  [['--reviewer-model', 'another']],
])('%j is reviewed afresh', async (flags) => {
  const { head, seen } = await setUp({});
  await head();
  await head(...flags);
  expect(seen('review')).toHaveLength(2);
});

test.each([
  [call('file_read', { file_path: 'lib.py' }), { 'lib.py': 'limit = 2\n' }],
  [call('code_search', { search_text: 'caller' }), { 'new.py': 'caller()\n' }],
  [call('file_find', { query_name: 'new' }), { 'new.py': '' }],
])('a result is void once %j would answer differently', async (lookup, change) => {
  const review = ({ turn }) => (turn === 1 ? lookup : done);
  const { run, repo, seen } = await setUp({ review }, [{ ...BEFORE, 'lib.py': 'limit = 1\n', 'other.py': '' }]);
  const again = async (files) => {
    repo.write(files);
    await run(['--include', 'a.py']);
    return seen('review').length;
  };
  expect([await again({ 'a.py': 'x = 1\n' }), await again({ 'other.py': 'y\n' }), await again(change)]).toEqual([
    2, 2, 4,
  ]);
});

test.each([
  ['failed', { review: () => ({ status: 400 }) }],
  ['unreflected', { review: () => report(finding('total')), reflection: () => ({ status: 400 }) }],
])('a %s result is not cached', async (_, stages) => {
  const { head, seen } = await setUp(stages);
  await head('--effort', 'low');
  await head('--effort', 'low');
  expect(seen('review')).toHaveLength(2);
});
