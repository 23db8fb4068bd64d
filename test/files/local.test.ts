import { localBackend } from '../../backends/local/index.js';
import { filesSuite } from './suite.js';

filesSuite((root) => localBackend({ root }), { trees: 15 });
