//! Servers, guests and tools that the tests share.
