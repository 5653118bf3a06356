import { VERSION } from '../../../common/package.ts';
import { printableJson } from '../../../common/text.ts';
import type { Severity } from '../../finding.ts';
import type { PrintedComment, PrintedResult } from '../printed.ts';
import { failureText, messageOf, onNewLines, uriOf } from './words.ts';

const LEVELS: Record<Severity, string> = { blocker: 'error', high: 'error', medium: 'warning', low: 'note' };
const INCOMPLETE = 'review-incomplete';

/** In a SARIF message, brackets make a link. */
const message = (text: string): object => ({ text: text.replace(/[[\]]/g, '\\$&') || 'No description.' });

const artifact = (path: string): object => ({ uri: uriOf(path) });

const ruleOf = (comment: PrintedComment): string => comment.rule ?? comment.category;

function describeRule(id: string): object {
  const text = id === INCOMPLETE ? 'Part of the change was not reviewed' : `Review finding: ${id}`.slice(0, 1024);
  return { id, shortDescription: { text }, fullDescription: { text }, help: { text } };
}

function toResult(comment: PrintedComment): object {
  const artifactLocation = artifact(comment.path);
  const region = onNewLines(comment) ? { startLine: comment.start_line, endLine: comment.end_line } : undefined;
  const replacements = [{ deletedRegion: region, insertedContent: { text: comment.suggestion_code } }];
  const { severity, category, confidence } = comment;
  return {
    ruleId: ruleOf(comment),
    level: LEVELS[severity],
    message: message(messageOf(comment)),
    locations: [{ physicalLocation: { artifactLocation, region } }],
    partialFingerprints: { primaryLocationLineHash: comment.id },
    fixes: comment.fixable ? [{ artifactChanges: [{ artifactLocation, replacements }] }] : undefined,
    properties: { severity, category, confidence },
  };
}

export function formatSarif(result: PrintedResult): string {
  const failure = failureText(result);
  const failed = result.files.find((file) => file.status === 'failed');
  const rules = new Set(result.comments.map(ruleOf));
  const results = result.comments.map(toResult);
  // Few viewers show a failed invocation, so it is a result too.
  if (failure && failed) {
    rules.add(INCOMPLETE);
    const physicalLocation = { artifactLocation: artifact(failed.path), region: { startLine: 1 } };
    results.push({ ruleId: INCOMPLETE, level: 'error', message: message(failure), locations: [{ physicalLocation }] });
  }
  const toolExecutionNotifications = [
    ...(failure ? [{ level: 'error', message: message(failure) }] : []),
    ...result.warnings.map((warning) => ({ level: 'warning', message: message(warning) })),
  ];
  const run = {
    tool: { driver: { name: 'reviewlab', version: VERSION, rules: [...rules].map(describeRule) } },
    invocations: [{ executionSuccessful: !failure, toolExecutionNotifications }],
    // An empty list says that nothing is wrong and closes earlier alerts. An absent one says that the tool did not run.
    results: failure && results.length === 0 ? undefined : results,
    properties: { status: result.status, summary: result.summary, usage: result.usage },
  };
  return `${printableJson({ $schema: 'https://json.schemastore.org/sarif-2.1.0.json', version: '2.1.0', runs: [run] })}\n`;
}
