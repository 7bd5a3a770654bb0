//! A viewer for kernelgraph's graphs, on the desktop and in the browser.
