import { CASES } from './cases';
import { expectDifferences } from './check';

jest.spyOn(process, 'emitWarning').mockImplementation();
jest.spyOn(console, 'warn').mockImplementation();

describe.each(Object.keys(CASES))('%s has the gradient of its finite differences', (name) => {
  CASES[name].forEach((settings, i) => test(`case ${i}`, () => expectDifferences(...settings)));
});
