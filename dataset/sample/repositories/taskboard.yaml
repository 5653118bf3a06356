- name: start
  branch: main
  message: Keep cards on a board
  files:
    src/cards.ts: |
      export interface Card {
        id: number;
        title: string;
        column: 'todo' | 'doing' | 'done';
        position: number;
      }

      export function cardsIn(cards: Card[], column: Card['column']): Card[] {
        return cards.filter((card) => card.column === column).sort((a, b) => a.position - b.position);
      }
    src/api.ts: |
      import type { Card } from './cards';

      /** Rejects when the server does not accept the card. */
      export async function saveCard(card: Card): Promise<void> {
        const response = await fetch(`/api/cards/${card.id}`, { method: 'PUT', body: JSON.stringify(card) });
        if (!response.ok) throw new Error(`saving card ${card.id} failed with ${response.status}`);
      }
    src/view.ts: |
      import type { Card } from './cards';

      /** Everyone on a board can write a card's title. */
      export function renderCard(card: Card): HTMLElement {
        const element = document.createElement('li');
        element.textContent = card.title;
        return element;
      }

- name: highlight
  parent: start
  branch: pull-1
  message: Highlight the search text in card titles
  edits:
    - path: src/view.ts
      old: "renderCard(card: Card)"
      new: "renderCard(card: Card, search = '')"
    - path: src/view.ts
      old: "  element.textContent = card.title;\n"
      new: |2
          const pattern = new RegExp(search, 'gi');
          element.innerHTML = card.title.replace(pattern, `<mark>${search}</mark>`);

- name: move-all
  parent: start
  branch: pull-2
  message: Move every card of a column at once
  files:
    src/move.ts: |
      import { saveCard } from './api';
      import { type Card, cardsIn } from './cards';

      /** Puts all cards of one column below those of another. Resolves once they are saved. */
      export async function moveAll(cards: Card[], from: Card['column'], to: Card['column']): Promise<void> {
        const positions = cardsIn(cards, to).map((card) => card.position);
        let next = Math.max(...positions) + 1;
        cardsIn(cards, from).forEach(async (card) => {
          card.column = to;
          card.position = next++;
          console.log('moving', card);
          await saveCard(card);
        });
      }

- name: drafts
  parent: start
  branch: pull-3
  message: Keep unsaved edits across a reload
  files:
    src/drafts.ts: |
      import { saveCard } from './api';
      import type { Card } from './cards';

      export function keepDraft(card: Card): void {
        const drafts: Card[] = JSON.parse(localStorage.getItem('taskboard.drafts') ?? '[]');
        const index = drafts.findIndex((draft) => draft.id === card.id);
        if (index > 0) drafts[index] = card;
        else drafts.push(card);
        localStorage.setItem('taskboard.drafts', JSON.stringify(drafts));
      }

      export async function saveDrafts(): Promise<void> {
        const drafts: Card[] = JSON.parse(localStorage.getItem('taskboard.drafts') ?? '[]');
        localStorage.removeItem('taskboard.drafts');
        for (const draft of drafts) await saveCard(draft);
      }

- name: limits
  parent: start
  branch: main
  message: Limit the work in progress
  files:
    src/limits.ts: |
      import { type Card, cardsIn } from './cards';

      const MOST_IN_PROGRESS = 5;

      export function canStart(cards: Card[]): boolean {
        return cardsIn(cards, 'doing').length < MOST_IN_PROGRESS;
      }
