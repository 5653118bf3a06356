import { expect, test } from 'vitest';
import { addItems, setComment, setKey, unsetKey } from '../../common/yaml-edit.ts';

test.each([
  ['', 'effort: high\n'],
  ['# Only a comment', '# Only a comment\neffort: high\n'],
  ['effort:   "low"  # why\nx: 1\n', 'effort:   high  # why\nx: 1\n'],
  ['effort: # why\n', 'effort: high # why\n'],
  ['effort: >-\n  low\nx: 1\n', 'effort: high\nx: 1\n'],
  ['---\n  x: >\n    a\n    b\n...\n', '---\n  x: >\n    a\n    b\n  effort: high\n...\n'],
  ['---\n# Nothing yet\n', '---\n# Nothing yet\neffort: high\n'],
  ['{}', '{"effort": "high"}'],
  ['{\n\t"x": [1]\n}\n', '{\n\t"x": [1],\n\t"effort": "high"\n}\n'],
])('a key is set in %j', (before, after) => {
  expect(setKey(before, 'effort', 'high')).toBe(after);
});

test.each([
  ['a: 1\nplan: true # why\nb: 2\n', 'a: 1\n# plan: true # why\nb: 2\n'],
  ['{"plan": true, "b": 2}', '{"b": 2}'],
  ['{"a": 1, "plan": true}', '{"a": 1}'],
])('a key is unset in %j', (before, after) => {
  expect(unsetKey(before, 'plan')).toBe(after);
});

test.each([
  ['rules:\n  # - name: a\n', 'rules:\n  - name: b\n  # - name: a\n'],
  ['rules: ~\nx: 1', 'rules: \n  - name: b\nx: 1'],
  ['rules:\n- name: a # why\n\nx: 1\n', 'rules:\n- name: a # why\n- name: b\n\nx: 1\n'],
  ['rules:\n    - name: |\n        a\nx: 1\n', 'rules:\n    - name: |\n        a\n    - name: b\nx: 1\n'],
  ['rules: [{name: a}]', 'rules: [{name: a}, {"name":"b"}]'],
  ['x: 1', 'x: 1\nrules:\n  - name: b\n'],
])('an item is added in %j', (before, after) => {
  expect(addItems(before, 'rules', [{ name: 'b' }])).toBe(after);
});

test('a comment replaces its forerunner and stays one line', () => {
  expect(setComment('# By x\na: 1\nb: 2\n', 'b', 'By ', 'y\nagent: z')).toBe('a: 1\n# By y agent: z\nb: 2\n');
});
