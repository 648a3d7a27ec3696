mod calls;
mod descriptions;
mod support;
