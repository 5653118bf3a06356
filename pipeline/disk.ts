/** How git and Node both word a disk that takes no more. Every later job would fail on it too. */
export const DISK_FULL = /No space left on device|Disk quota exceeded|Read-only file system/i;
