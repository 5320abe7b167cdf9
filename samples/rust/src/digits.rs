//! A safe wrapper of the functions in digits.h.
use std::ffi::{c_void, CStr};
use std::os::raw::c_char;
use std::ptr;

extern "C" {
    fn digits_create(options: *const c_void, session: *mut *mut c_void) -> i32;
    fn digits_run(session: *mut c_void, image: *const f32, probabilities: *mut f32) -> i32;
    fn digits_error(session: *const c_void) -> *const c_char;
    fn digits_destroy(session: *mut c_void);
}

pub struct Session(*mut c_void);

// Any thread may use a session, one at a time, which `&mut self` ensures.
unsafe impl Send for Session {}

impl Session {
    pub fn new() -> Result<Self, String> {
        // One that failed holds its message, and is destroyed like any other.
        let mut session = Session(ptr::null_mut());
        let status = unsafe { digits_create(ptr::null(), &mut session.0) };
        session.check(status).map(|()| session)
    }

    pub fn run(&mut self, image: &[f32; 64]) -> Result<[f32; 10], String> {
        let mut probabilities = [0.0; 10];
        let status = unsafe { digits_run(self.0, image.as_ptr(), probabilities.as_mut_ptr()) };
        self.check(status).map(|()| probabilities)
    }

    fn check(&self, status: i32) -> Result<(), String> {
        if status == 0 {
            return Ok(());
        }
        let message = unsafe { CStr::from_ptr(digits_error(self.0)) };
        Err(message.to_string_lossy().into_owned())
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        unsafe { digits_destroy(self.0) }
    }
}
