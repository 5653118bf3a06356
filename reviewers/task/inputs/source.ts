import type { FileOutcome } from '../../finding.ts';
import type { Change } from '../git/trees.ts';
import type { ReviewInput } from '../task.ts';

/** What every input mode is turned into: two trees in the store, and the files to look at. */
export interface Source {
  input: ReviewInput;
  left: string;
  right: string;
  /** The tree whose policy, attributes and decisions govern the review, if that is not `left`. */
  terms?: string;
  changes: Change[];
  /** Files that could not be put in a tree. */
  leftOut?: FileOutcome[];
  /** The trees say nothing of the code around a patch. */
  hunksOnly?: boolean;
  /** The commit messages, oldest first. */
  messages?(): Promise<string[]>;
  warnings?: string[];
}
