#!/usr/bin/env node
import { guardOutput, keepHeapSmall } from './lab/command.ts';
import { reviewlab } from './lab/program.ts';

guardOutput();
keepHeapSmall();
await reviewlab(process.argv.slice(2));
