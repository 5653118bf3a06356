import { expect, test } from 'vitest';
import { followedResults } from '../../../delivery/follow/follow.ts';
import { filler, followed } from './scene.ts';

const POLICY = `min_severity: high
rules:
  - { name: sql, files: db.js, prompt: No strings in queries., severity: blocker, owner: "@acme/security", only_owner_dismisses: true }
`;

test.each(['github', 'gitlab'] as const)(
  'a request is followed from its first push to its merge on %s',
  async (kind) => {
    const { repo, forge, push, follow, thread, threads, summary, status, remarks, model } = await followed(kind, {
      '.review.yaml': POLICY,
    });
    const app = (middle: string, end = '') => `${filler('a')}${middle}\n${filler('b')}${end}`;

    // Opened.
    push({
      'app.js': app('badLeak(file);'),
      'db.js': 'badSql(name);\n',
      'job.js': 'badRace(1);\n',
      'calm.js': filler('c'),
    });
    const opened = await follow();
    expect([opened.code, status(), opened.states]).toEqual([4, 'failure', ['Leak new', 'Sql new', 'Race new']]);
    expect(threads()).toHaveLength(3);
    const ids = opened.result.comments.map(({ id }) => id);
    const writes = forge.writes.length;
    expect([(await follow()).code, model.seen.length, forge.writes.length]).toEqual([4, 0, writes]);

    // A push far from the findings: only it is shown, and they still gate although nobody repeated them.
    push({ 'app.js': `// Moves everything down.\n${app('badLeak(file);', 'badLoop(list);\n')}` });
    const pushed = await follow();
    expect([pushed.code, pushed.files, model.seen.some(({ tools }) => tools.includes('submit_recheck'))]).toEqual([
      4,
      ['app.js'],
      false,
    ]);
    expect(pushed.shown).not.toContain('badLeak');
    expect(pushed.states).toEqual(['Leak open', 'Loop new', 'Sql open', 'Race open']);
    expect(pushed.result.comments[0]).toMatchObject({ id: ids[0], start_line: 62 });
    expect(pushed.result.files.map(({ status }) => status)).toEqual(Array(4).fill('reviewed'));

    // One is fixed, and one only reworded.
    push({
      'app.js': `// Moves everything down.\n${app('using(file);', 'badLoop(list);\n')}`,
      'job.js': 'badRace(2);\n',
    });
    const mended = await follow();
    expect([mended.states, mended.result.fixed.map(({ id }) => id)]).toEqual([
      ['Loop open', 'Sql open', 'Race open'],
      [ids[0]],
    ]);
    expect(mended.result.comments[2]).toMatchObject({ id: ids[2], existing_code: 'badRace(2);' });
    expect(threads().filter(({ resolved }) => resolved)).toEqual([thread('Leak')]);
    expect(remarks().filter(({ body }) => body.includes('Fixed as of'))).toMatchObject([{ thread: thread('Leak').id }]);

    // Dismissals: by a visitor, by a writer in a thread and by id, and of a blocker by others than its owners.
    forge.comment(7, 'visitor', `/review dismiss ${ids[2]} I say so`);
    forge.comment(7, 'dev', '/review dismiss The list is short.', { thread: thread('Loop').id });
    forge.comment(7, 'dev', '/review dismiss It is a constant.', { thread: thread('Sql').id });
    const refused = await follow();
    expect([refused.code, refused.states, model.seen.length]).toEqual([4, ['Sql open', 'Race open'], 0]);
    expect(remarks().at(-1)).toMatchObject({
      thread: thread('Sql').id,
      body: expect.stringContaining('needs acme/security'),
    });
    forge.comment(7, 'guard', `/review dismiss \`${ids[1]}\` It is a constant.`);
    forge.comment(7, 'dev', `/review dismiss ${ids[2].slice(0, 6)} One worker.`);
    expect([(await follow()).code, status()]).toEqual([0, 'success']);
    expect(threads().every(({ resolved }) => resolved)).toBe(true);
    expect(summary().body).toMatch(/### Fixed.*app\.js.*### Dismissed.*guard: It is a constant/s);

    // Squashed and rebased on a main that has moved: nothing is new, and nothing is asked.
    repo.git('checkout', '-q', 'main');
    repo.commit({ 'elsewhere.js': filler('e') });
    repo.git('checkout', '-q', '-b', 'squashed');
    repo.git('checkout', 'topic', '--', '.');
    repo.git('branch', '-q', '-D', 'topic');
    push({});
    const rebased = await follow();
    expect([rebased.code, status(), model.seen.length, rebased.result.files.length]).toEqual([0, 'success', 0, 4]);

    // Asked for again, all of it is read, and what was dismissed stays quiet.
    forge.comment(7, 'dev', '/review');
    const again = await follow();
    expect([again.code, again.files.length, again.result.dismissed.length, threads().length]).toEqual([0, 4, 3, 4]);
    expect(again.shown).toContain('One worker.');

    // Merged: nothing more is written, and the team's statistics have its story.
    thread('Sql').thumbs = { up: 1, down: 2 };
    push(undefined, { state: 'merged' });
    const before = forge.writes.length;
    expect([(await follow()).code, forge.writes.length]).toEqual([0, before]);
    const [story] = await followedResults({ ...forge.access, since: new Date(0) });
    expect(story.rules).toMatchObject([{ name: 'sql' }]);
    expect(story.dismissed).toContainEqual(
      expect.objectContaining({ rule: 'sql', by: 'guard', reactions: { up: 1, down: 2 } }),
    );
    expect(remarks().filter(({ by, thread }) => by === 'bot' && !thread)).toHaveLength(1);
  },
);
