import { expect, test } from 'vitest';
import { review } from '../../support/cli.ts';
import { repository } from '../../support/repository.ts';

const FLAGS = ['--reviewer', 'baseline', '--format', 'json'];
const found = ({ json }) => json.comments.map((comment) => `${comment.path}:${comment.start_line} ${comment.rule}`);

test('flags added lines only, and neither prose nor commented-out code', async () => {
  const old = 'console.log(old);\n';
  const repo = repository(
    { 'a.js': old },
    {
      'a.js': `${old}// eval(x)\ntry { eval(x); } catch {}\nmodel.eval();\n// TODO: retry\n`,
      'b.py': 'get(url, verify=False)\nrun("SELECT a FROM t WHERE b = " + b)\nrun("SELECT a FROM t WHERE b = ?", b)\n',
      'c.c': 'strcpy(a, b);\nsnprintf(a, n, b);\n<<<<<<< HEAD\n',
      'notes.md': 'TODO: eval(x)\n',
    },
  );
  const run = await review(['--commit', 'HEAD', ...FLAGS], { cwd: repo.path });
  expect(run.code).toBe(0);
  expect(found(run)).toEqual([
    'a.js:3 evaluated-text',
    'a.js:3 swallowed-error',
    'a.js:5 unfinished-work',
    'b.py:1 tls-check-off',
    'b.py:2 built-sql',
    'c.c:1 unbounded-copy',
    'c.c:3 conflict-marker',
  ]);
});

test('a scan checks every line, in the chosen language', async () => {
  const repo = repository({ 'a.js': 'let a;\ndebugger;\n' });
  const run = await review(['--mode', 'scan', '--language', 'zh', ...FLAGS], { cwd: repo.path });
  expect(found(run)).toEqual(['a.js:2 debug-leftover']);
  expect(run.json.comments[0].content).toContain('debugger 像是遗留的调试代码');
});
