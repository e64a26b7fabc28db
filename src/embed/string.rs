//! Guest strings, which are bytes.

#![expect(unsafe_code, reason = "a borrow reaches a string without the engine's lock")]

use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;
use std::ptr::NonNull;

use perigord_runtime as runtime;
use perigord_runtime::MAX_STRING_LENGTH;

use super::handle::Handle;
use super::state::State;
use super::{Engine, Error, Result};

/// A handle to a guest string, which need not be UTF-8. Passing one on copies nothing.
#[derive(Clone)]
pub struct Str(pub(super) Handle);

impl Engine {
    /// Copies bytes into a guest string.
    pub fn create_string(&self, bytes: impl AsRef<[u8]>) -> Result<Str> {
        self.string_of(bytes.as_ref())
    }

    fn string_of(&self, bytes: &[u8]) -> Result<Str> {
        if bytes.len() > MAX_STRING_LENGTH {
            return Err(Error::conversion(format_args!("a string has at most {MAX_STRING_LENGTH} bytes")));
        }
        let thread = self.state().open_to_allocate()?;
        Ok(Str(Handle::new(self, &thread, runtime::Value::str(runtime::Str::new(&thread, bytes)))))
    }
}

/// The bytes of a [`Str`], or its text, where they lie. If the engine is dropped meanwhile, it closes when this is.
pub struct Borrowed<'a, T: ?Sized> {
    /// A reference would have to be good until the end of a call that drops this.
    contents: NonNull<T>,
    pin: Pin<'a>,
    string: PhantomData<&'a T>,
}

// SAFETY: it is a shared reference, and a handle.
#[cfg(feature = "send")]
unsafe impl<T: ?Sized + Sync> Send for Borrowed<'_, T> {}
// SAFETY: as above.
#[cfg(feature = "send")]
unsafe impl<T: ?Sized + Sync> Sync for Borrowed<'_, T> {}

/// A root that no host object can claim, and a hold on the engine.
struct Pin<'a> {
    state: &'a State,
    handle: u32,
}

impl Drop for Pin<'_> {
    #[inline]
    fn drop(&mut self) {
        let locked = self.state.lock();
        locked.thread().inspect(|thread| thread.handles().remove(self.handle));
        self.state.pins.update(|pins| pins - 1);
    }
}

impl<T: ?Sized> Deref for Borrowed<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: a string never moves or changes, and the pin keeps it and its heap.
        unsafe { self.contents.as_ref() }
    }
}

impl<T: ?Sized> AsRef<T> for Borrowed<'_, T> {
    fn as_ref(&self) -> &T {
        self
    }
}

impl<T: ?Sized + PartialEq> PartialEq<&T> for Borrowed<'_, T> {
    fn eq(&self, other: &&T) -> bool {
        **self == **other
    }
}

impl<T: ?Sized + fmt::Debug> fmt::Debug for Borrowed<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}

impl fmt::Display for Borrowed<'_, str> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self)
    }
}

impl Str {
    /// Its bytes, with no copy.
    #[inline]
    pub fn as_bytes(&self) -> Result<Borrowed<'_, [u8]>> {
        let (state, locked) = (self.0.engine.state(), self.0.engine.state().lock());
        let thread = locked.usable()?;
        let raw = self.0.raw(thread)?;
        let bytes = NonNull::from(raw.as_str().expect("the handle was made for a string").bytes());
        state.pins.update(|pins| pins + 1);
        Ok(Borrowed { contents: bytes, pin: Pin { state, handle: thread.handles().add(raw) }, string: PhantomData })
    }

    /// Its text, with no copy. It fails unless the bytes are UTF-8.
    pub fn as_str(&self) -> Result<Borrowed<'_, str>> {
        let bytes = self.as_bytes()?;
        let contents = NonNull::from(str::from_utf8(&bytes).map_err(|_| not_text())?);
        Ok(Borrowed { contents, pin: bytes.pin, string: PhantomData })
    }

    /// A copy of its bytes.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let thread = self.0.engine.state().open()?;
        Ok(self.0.raw(&thread)?.as_str().map(|text| text.bytes().to_vec()).unwrap_or_default())
    }

    /// A copy as text. It fails unless the bytes are UTF-8.
    pub fn to_str(&self) -> Result<String> {
        String::from_utf8(self.to_bytes()?).map_err(|_| not_text())
    }

    /// A copy as text, with U+FFFD for what is not UTF-8. It is empty if the engine has gone.
    pub fn to_string_lossy(&self) -> String {
        String::from_utf8_lossy(&self.to_bytes().unwrap_or_default()).into_owned()
    }
}

fn not_text() -> Error {
    Error::conversion("the string is not UTF-8")
}

impl PartialEq for Str {
    fn eq(&self, other: &Str) -> bool {
        matches!((self.as_bytes(), other.as_bytes()), (Ok(left), Ok(right)) if *left == *right)
    }
}

impl PartialEq<&str> for Str {
    fn eq(&self, text: &&str) -> bool {
        self.as_bytes().is_ok_and(|bytes| bytes == text.as_bytes())
    }
}

impl fmt::Debug for Str {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_string_lossy().fmt(f)
    }
}
