import { plural } from '../../common/text.ts';
import { DROPPED_CANDIDATE, OUTCOMES } from '../outcomes.ts';
import type { Case, Exploration, ExploredJob, ExploredPr } from './cases.ts';
import { element } from './dom.ts';
import { jobView } from './job.ts';

const CAUSE_GROUPS = {
  Found: OUTCOMES.reference.slice(0, 1),
  'Missed references': OUTCOMES.reference.slice(1),
  'Unmatched comments': [...OUTCOMES.comment.slice(1), DROPPED_CANDIDATE],
};

function labelled(label: string, control: HTMLElement): HTMLElement {
  control.setAttribute('aria-label', label);
  return element('label', '', element('span', '', label), control);
}

/** Fills `root` with the drill-down, and gives a function that points it at one reviewer and outcome. */
export function mountExplorer(
  root: HTMLElement,
  { prs, jobs, leftOut }: Exploration,
): (reviewer: string, key: string) => void {
  const reviewer = element(
    'select',
    '',
    ...[...new Set(jobs.map((job) => job.reviewer))].map((name) => new Option(name, name)),
  );
  const repetitions = [...new Set(jobs.map((job) => job.repetition))];
  const repetition = element(
    'select',
    '',
    new Option('all', ''),
    ...repetitions.map((number) => new Option(String(number))),
  );
  const cause = element('select');
  const search = Object.assign(element('input'), { type: 'search', placeholder: 'PR, path or words' });
  const [total, list, detail] = [element('p', 'summary'), element('div', 'jobs'), element('div', 'detail')];
  const prOf = (job: ExploredJob): ExploredPr => prs[job.pr] as ExploredPr;
  let current: ExploredJob | undefined;

  function mentions(job: ExploredJob, item: Case, words: string): boolean {
    const sides = [prOf(job).references[item.reference ?? -1], job.comments[item.comment ?? -1]];
    const texts = [prOf(job).name, item.reason, ...sides.flatMap((side) => [side?.path, side?.content])];
    return texts.some((text) => text?.toLowerCase().includes(words));
  }

  /** Offers the outcomes that these cases have, each with its count. */
  function offerCauses(cases: Case[], chosen: string): void {
    const groups = Object.entries(CAUSE_GROUPS).map(([label, outcomes]) => {
      const options = outcomes.flatMap(({ key, label }) => {
        const count = cases.filter((item) => item.outcomes.includes(key)).length;
        return count || key === chosen ? [new Option(`${label} (${count})`, key)] : [];
      });
      return options.length > 0 && Object.assign(element('optgroup', '', ...options), { label });
    });
    cause.replaceChildren(new Option('everything', ''), ...groups.filter((group) => group !== false));
    cause.value = chosen;
  }

  function update(key = cause.value): void {
    const words = search.value.trim().toLowerCase();
    const found = jobs
      .filter((job) => job.reviewer === reviewer.value && ['', String(job.repetition)].includes(repetition.value))
      .map((job) => ({ job, cases: job.cases.filter((item) => !words || mentions(job, item, words)) }));
    offerCauses(
      found.flatMap(({ cases }) => cases),
      key,
    );
    const shown = found
      .map(({ job, cases }) => ({ job, cases: cases.filter((item) => !key || item.outcomes.includes(key)) }))
      .filter(({ cases }) => cases.length > 0 || (!key && !words));

    const buttons = shown.map(({ job, cases }) => {
      const facts = [
        repetitions.length > 1 && `repetition ${job.repetition}`,
        job.status === 'completed' ? `${job.matched} of ${job.references} matched` : job.status,
      ];
      const button = element(
        'button',
        '',
        prOf(job).name,
        element('span', job.status === 'completed' ? '' : 'unfinished', facts.filter(Boolean).join(' · ')),
      );
      button.addEventListener('click', () => {
        current = job;
        for (const other of buttons) other.setAttribute('aria-current', String(other === button));
        detail.replaceChildren(jobView(prOf(job), job, cases));
        if (detail.getBoundingClientRect().top < 0) root.scrollIntoView();
      });
      return button;
    });
    total.textContent = `${plural(shown.flatMap(({ cases }) => cases).length, 'case')} in ${plural(shown.length, 'review')}`;
    list.replaceChildren(...buttons);
    detail.replaceChildren(element('p', 'none', 'Nothing fits these filters.'));
    // Staying on the PR lets a reader flip between reviewers on the same code.
    const onPr = shown.filter(({ job }) => job.pr === current?.pr);
    const kept = onPr.find(({ job }) => job.repetition === current?.repetition) ?? onPr[0];
    const button = buttons[kept ? shown.indexOf(kept) : 0];
    button?.click();
    list.scrollTop = (button?.offsetTop ?? 0) - list.clientHeight / 2;
  }

  for (const control of [reviewer, repetition, cause, search]) control.addEventListener('input', () => update());
  if (leftOut > 0) {
    const held = `This view holds the first ${plural(prs.length, 'pull request')} and has no room for ${leftOut} more.`;
    root.append(element('p', 'alert', `${held} The figures above cover all; query the rest with reviewlab sql.`));
  }
  root.append(
    element(
      'div',
      'filters',
      labelled('Reviewer', reviewer),
      labelled('Cause', cause),
      repetitions.length > 1 && labelled('Repetition', repetition),
      labelled('Search', search),
    ),
    total,
    element('div', 'explorer', list, detail),
  );
  update();
  return (name, key) => {
    reviewer.value = name;
    repetition.value = search.value = '';
    update(key);
    root.scrollIntoView();
  };
}
