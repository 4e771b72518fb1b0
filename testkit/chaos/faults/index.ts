import { starvedBudgets } from './budget.js';
import { clockSteps } from './clock.js';
import type { FaultKind } from './fault.js';
import { rareFaults, requestFaults } from './hetzner.js';
import { observerAlone } from './observer.js';
import { outages } from './outages.js';

export const faultKinds: FaultKind[] = [
  ...requestFaults,
  ...rareFaults,
  ...clockSteps,
  ...outages,
  ...starvedBudgets,
  observerAlone,
];
