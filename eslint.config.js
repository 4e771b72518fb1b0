import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import tseslint from 'typescript-eslint';

const layers = ['cli', 'worker', 'starter', 'activities', 'workflows', 'plan', 'hetzner', 'kube', 'simulator'];

/** Imports run one way: `folder` may use the layers in `values`, and only the types of those in `types`. */
function layer(folder, { values = [], types = [], packages, also = [] }) {
  const forbidden = layers.filter((other) => other !== folder.split('/')[0] && !values.includes(other));
  const patterns = [...forbidden, 'scripts', 'testkit', 'bench', 'test'].map((other) => ({
    regex: `^(\\.\\./)+${other}/`,
    allowTypeImports: types.includes(other),
    message: `${folder}/ may take ${types.includes(other) ? 'only types' : 'nothing'} from ${other}/.`,
  }));
  patterns.push({ regex: '^(@[^/]+/)?[^./][^/]*/lib/', message: "A package's lib/ is not its supported interface." });
  if (packages) patterns.push({ regex: packages, allowTypeImports: true, message: `${folder}/ does no I/O.` });
  return {
    files: [`${folder}/**`],
    rules: { '@typescript-eslint/no-restricted-imports': ['error', { patterns: [...patterns, ...also] }] },
  };
}

const base = ['plan', 'hetzner', 'kube'];
const planners = {
  types: ['hetzner', 'kube'],
  packages: '^(@temporalio/|@kubernetes/|axios|pino|node:(?!crypto|util))',
};
const otherFrontend = (name) => ({
  regex: `^(\\.\\./)+${name}/`,
  message: 'The two frontends do not import each other. What both need belongs in plan/service/.',
});

export default defineConfig(
  { ignores: ['dist'] },
  js.configs.recommended,
  tseslint.configs.strict,
  {
    files: ['**/*.ts'],
    ignores: ['test/**'],
    extends: [tseslint.configs.strictTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/no-confusing-void-expression': ['error', { ignoreArrowShorthand: true }],
      '@typescript-eslint/restrict-template-expressions': ['error', { allowNumber: true, allowBoolean: true }],
      '@typescript-eslint/switch-exhaustiveness-check': ['error', { considerDefaultExhaustiveForUnions: true }],
    },
  },
  { files: ['test/**'], rules: { '@typescript-eslint/no-non-null-assertion': 'off' } },
  layer('cli', { values: ['worker', 'starter', 'activities', ...base], types: ['workflows'] }),
  layer('worker', { values: ['starter', 'activities', ...base], types: ['workflows'] }),
  layer('starter', { values: base, types: ['workflows', 'activities'] }),
  layer('activities', { values: base, types: ['workflows'] }),
  layer('workflows', { types: ['activities'], packages: '^(?!\\.|@temporalio/(workflow|common)$)' }),
  layer('plan', planners),
  layer('plan/service/load-balancer', { ...planners, also: [otherFrontend('address')] }),
  layer('plan/service/address', { ...planners, also: [otherFrontend('load-balancer')] }),
  layer('lib', {}),
  layer('hetzner', {}),
  layer('kube', {}),
  layer('simulator', {}),
);
