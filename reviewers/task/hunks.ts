import type { Hunk, TaskFile } from './task.ts';

/** A line of a hunk. On the side where it does not exist, its number is that of the next line there. */
export interface DiffLine {
  mark: ' ' | '+' | '-';
  text: string;
  oldLine: number;
  newLine: number;
}

export function diffLines(hunk: Hunk): DiffLine[] {
  let { oldStart: oldLine, newStart: newLine } = hunk;
  return hunk.lines.map((line) => {
    const mark = line[0] as DiffLine['mark'];
    return {
      mark,
      text: line.slice(1),
      oldLine: mark === '+' ? oldLine : oldLine++,
      newLine: mark === '-' ? newLine : newLine++,
    };
  });
}

/** The added and removed lines of a file. */
export function changedLines(file: Pick<TaskFile, 'hunks'>): DiffLine[] {
  return file.hunks.flatMap(diffLines).filter((line) => line.mark !== ' ');
}
