// A patch may have come from a pipe, so its session keeps it. No secret may be stored, and a masked patch no longer
// fits its files, so of a patch that holds one the session keeps the change as it was read instead.
import type { Side } from '../../change/finding.ts';
import type { OpenedTask } from '../../change/open.ts';
import { DECISIONS_FILE } from '../../change/policy.ts';
import { isCredentialFile } from '../../change/secrets/credentials.ts';
import { MASK, maskSecrets } from '../../change/secrets.ts';
import type { Snapshot } from '../../change/task.ts';
import type { Handover } from '../../reviewers/session/handover.ts';

/** It adds an empty file, and so opens the files as they are now. */
const IDLE_PATCH = 'diff --git a/.idle b/.idle\nnew file mode 100644\nindex 0000000..e69de29\n';

export async function keepPatch(
  patch: string | Buffer,
  { task, policy }: OpenedTask,
): Promise<Pick<Handover, 'patch' | 'frozen'>> {
  const { snapshot, ...data } = task;
  const holdsSecret =
    task.findings.length > 0 ||
    task.leftOut.some(({ path }) => isCredentialFile(path)) ||
    task.files.some(({ hunks }) => hunks.some(({ lines }) => lines.some((line) => line.includes(MASK)))) ||
    maskSecrets(patch.toString()) !== patch.toString();
  if (!holdsSecret) return { patch: Buffer.from(patch).toString('base64') };

  const texts: NonNullable<Handover['frozen']>['texts'] = [];
  for (const path of new Set([DECISIONS_FILE, ...task.files.flatMap(({ path, oldPath }) => [path, oldPath])])) {
    for (const side of ['left', 'right'] as const) {
      const [text, bytes] = await Promise.all([snapshot.read(path, side), snapshot.readBytes(path, side)]).catch(
        () => [],
      );
      texts.push({ path, side, text, exact: text !== undefined && bytes?.equals(Buffer.from(text)) === true });
    }
  }
  return { patch: btoa(IDLE_PATCH), frozen: { task: data, policy: { ...policy, prompts: undefined }, texts } };
}

/** Lays a frozen change over what `IDLE_PATCH` opened. */
export function thawed({ task, policy, texts }: NonNullable<Handover['frozen']>, now: OpenedTask): OpenedTask {
  const current = now.task.snapshot;
  const kept = new Map(texts.map((entry) => [`${entry.side} ${entry.path}`, entry]));
  const entryOf = (path: string, side: Side = 'right') => kept.get(`${side} ${path}`);
  const snapshot: Snapshot = {
    ...current,
    read: async (path, side) => (entryOf(path, side) ?? { text: await current.read(path, side) }).text,
    async readBytes(path, side) {
      const entry = entryOf(path, side);
      if (entry?.exact) return Buffer.from(entry.text as string);
      const isSame = !entry || entry.text === (await current.read(path, side).catch(() => null));
      return isSame ? current.readBytes(path, side) : undefined;
    },
  };
  return { ...now, policy, task: { ...task, snapshot } };
}
